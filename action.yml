name: pytest-autogpt
description: Measure whether a change to your coding agent, or to its files, makes it better or worse
branding:
  icon: bar-chart-2
  color: green

inputs:
  command:
    description: "`compare` a pull request's agent files, watch the agent's `trend`, or `evolve` skills and open a pull request"
    default: compare
  agent:
    description: The agent to measure. By default, the config's
    default: ""
  model:
    description: Its model. By default, the config's
    default: ""
  budget:
    description: The most dollars that one run may spend. By default, the config's, or 25
    default: ""
  limit:
    description: How many of the newest tasks to run
    default: "50"
  workers:
    description: How many trials to run side by side
    default: "4"
  args:
    description: Further options of the command, quoted as in a shell
    default: ""
  fail-on:
    description: "`worse` fails the job if the pull request's files, or the agent at the trend's newest point, are proven worse"
    default: ""
  comment:
    description: Whether to keep a comment on the pull request up to date
    default: "true"
  github-token:
    description: The token for comments, saved trials and pull requests. No agent or test gets it
    default: ${{ github.token }}
  name:
    description: The name of the comment, the saved trials and the page. Give each use in a repository its own
    default: agent-benchmark
  install:
    description: Whether to install pytest-autogpt into the job's Python
    default: "true"

outputs:
  result:
    description: "`compared`, `filled` (the base branch's trials), `watched`, `evolved`, `skipped` or `failed`"
    value: ${{ steps.run.outputs.result || 'skipped' }}
  pull-request:
    description: The address of the pull request that `evolve` proposed, if any
    value: ${{ steps.publish.outputs.url }}
  page:
    description: The path of the page, if one was written
    value: ${{ steps.run.outputs.page }}
  trials:
    description: The path of the archive of trials
    value: ${{ steps.save.outputs.archive }}

runs:
  using: composite
  steps:
    - id: event
      name: See whether this event can be measured
      shell: bash
      env:
        FROM: ${{ github.event.pull_request.head.repo.full_name }}
      run: |
        skip() { echo "::notice::Skipped: $1"; echo "The agent benchmark was skipped: $1" >> "$GITHUB_STEP_SUMMARY"; exit; }
        case "$GITHUB_EVENT_NAME" in
          pull_request)
            [ "$FROM" = "$GITHUB_REPOSITORY" ] || skip "a pull request from a fork gets no secrets. To measure it, push its commits to a branch here."
            [ "$GITHUB_ACTOR" != "dependabot[bot]" ] || skip "Dependabot's pull requests get no secrets." ;;
          push | schedule | workflow_dispatch) ;;
          *) skip "it runs on pull_request, push, schedule and workflow_dispatch, not on $GITHUB_EVENT_NAME." ;;
        esac
        echo "trusted=true" >> "$GITHUB_OUTPUT"

    - name: Install pytest-autogpt
      if: steps.event.outputs.trusted == 'true' && inputs.install == 'true'
      shell: bash
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH"

    - id: plan
      name: See whether there is anything to run
      if: steps.event.outputs.trusted == 'true'
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.github-token }}
        INPUT_JOB_TOKEN: ${{ github.token }}
      run: python -P -m pytest_autogpt.cli.action plan

    - name: Set up the seal and the agent
      if: steps.plan.outputs.run == 'true'
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_ARGS: ${{ inputs.args }}
      run: python -P -m pytest_autogpt.cli.action prepare

    - name: Look for trials in the cache
      if: steps.plan.outputs.run == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.archive }}
        key: autogpt-trials-${{ steps.plan.outputs.name }}--${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: autogpt-trials-${{ steps.plan.outputs.name }}--

    - id: restore
      name: Restore the trials, from the cache and from artifacts
      if: steps.plan.outputs.run == 'true'
      shell: bash
      env:
        INPUT_ARTIFACT: ${{ steps.plan.outputs.name }}-trials
        INPUT_TOKEN: ${{ inputs.github-token }}
      run: python -P -m pytest_autogpt.cli.action restore

    - name: Take over the trials that version 0.2 cached
      if: steps.restore.outputs.found == 'false'
      uses: actions/cache/restore@v5
      with:
        path: |
          .autogpt/data
          ~/.cache/pytest-autogpt
        key: autogpt-${{ steps.plan.outputs.name }}--
        restore-keys: autogpt-${{ steps.plan.outputs.name }}--

    - id: environments
      name: Restore the environments
      if: steps.plan.outputs.run == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.environments }}
        key: autogpt-environments-${{ runner.os }}-${{ runner.arch }}-
        restore-keys: autogpt-environments-${{ runner.os }}-${{ runner.arch }}-

    - id: run
      name: Run the agent
      if: steps.plan.outputs.run == 'true'
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_BASE: ${{ steps.plan.outputs.base }}
        INPUT_DIGESTS: ${{ steps.plan.outputs.digests }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_LIMIT: ${{ inputs.limit }}
        INPUT_WORKERS: ${{ inputs.workers }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
      # To cancel a step, the runner signals only its first process.
      run: exec python -P -m pytest_autogpt.cli.action run

    # A job that could not restore the earlier trials must not save a newer archive without them.
    - id: save
      name: Archive the trials, also after a failure or a cancellation
      if: always() && steps.run.outputs.result != ''
      shell: bash
      run: python -P -m pytest_autogpt.cli.action save

    - name: Keep the trials as an artifact
      if: always() && steps.save.outputs.archive != '' && steps.plan.outputs.uploads == 'true'
      uses: actions/upload-artifact@v6
      continue-on-error: true
      with:
        name: ${{ steps.plan.outputs.name }}-trials
        path: ${{ steps.save.outputs.archive }}
        include-hidden-files: true
        compression-level: 0
        overwrite: true

    - name: Keep the trials in the cache
      if: always() && steps.save.outputs.archive != ''
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.save.outputs.archive }}
        key: autogpt-trials-${{ steps.plan.outputs.name }}--${{ github.run_id }}-${{ github.run_attempt }}

    - id: page
      name: Attach the page
      if: always() && steps.run.outputs.page != '' && steps.plan.outputs.uploads == 'true'
      uses: actions/upload-artifact@v6
      continue-on-error: true
      with:
        name: ${{ steps.plan.outputs.name }}
        path: ${{ steps.run.outputs.page }}
        include-hidden-files: true
        overwrite: true

    - id: publish
      name: Write the summary, and the comment or the pull request
      if: always() && steps.plan.outputs.name != ''
      shell: bash
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.github-token }}
        INPUT_PAGE_URL: ${{ steps.page.outputs.artifact-url }}
        INPUT_RESULT: ${{ steps.run.outputs.result }}
      run: python -P -m pytest_autogpt.cli.action publish

    - name: Keep the environments, if there are new ones
      if: >-
        !cancelled() && steps.save.outputs.environments != ''
        && !endsWith(steps.environments.outputs.cache-matched-key, steps.save.outputs.environments)
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.plan.outputs.environments }}
        key: autogpt-environments-${{ runner.os }}-${{ runner.arch }}-${{ steps.save.outputs.environments }}
