name: pytest-autogpt
description: Measure whether a pull request makes your coding agent's files better or worse
branding:
  icon: bar-chart-2
  color: green

inputs:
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
    description: Further options of `autogpt compare`, quoted as in a shell
    default: ""
  fail-on:
    description: "`worse` fails the job if the pull request's files are proven worse"
    default: ""
  comment:
    description: Whether to keep a comment on the pull request up to date
    default: "true"
  github-token:
    description: The token for that comment. The agent never gets it
    default: ${{ github.token }}
  name:
    description: The name of the comment, the cache and the page. Give each use in a repository its own
    default: agent-benchmark
  install:
    description: Whether to install pytest-autogpt into the job's Python
    default: "true"

outputs:
  result:
    description: "`compared`, `failed`, `filled` (the base branch's cache) or `skipped`"
    value: ${{ steps.run.outputs.result || 'skipped' }}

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
      name: See whether any agent file has changed
      if: steps.event.outputs.trusted == 'true'
      shell: bash
      run: python -P -m pytest_autogpt.cli.action plan

    - name: Restore trials and environments
      if: steps.plan.outputs.run == 'true'
      uses: actions/cache/restore@v4
      with:
        path: |
          .autogpt/data
          ~/.cache/pytest-autogpt
        key: autogpt-${{ inputs.name }}--${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: autogpt-${{ inputs.name }}--

    - id: run
      name: Run the agent
      if: steps.plan.outputs.run == 'true'
      shell: bash
      env:
        INPUT_FOLDER: ${{ steps.plan.outputs.folder }}
        INPUT_BASE: ${{ steps.plan.outputs.base }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_LIMIT: ${{ inputs.limit }}
        INPUT_WORKERS: ${{ inputs.workers }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
      run: python -P -m pytest_autogpt.cli.action run

    - name: Save trials and environments, even after a failure
      if: always() && steps.plan.outputs.run == 'true'
      uses: actions/cache/save@v4
      with:
        path: |
          .autogpt/data
          ~/.cache/pytest-autogpt
        key: autogpt-${{ inputs.name }}--${{ github.run_id }}-${{ github.run_attempt }}

    - id: page
      name: Attach the page
      if: always() && steps.run.outputs.page != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.run.outputs.page }}
        overwrite: true

    - name: Write the summary and the comment
      if: always() && steps.plan.outputs.folder != ''
      shell: bash
      env:
        INPUT_NAME: ${{ inputs.name }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.github-token }}
        INPUT_PAGE_URL: ${{ steps.page.outputs.artifact-url }}
        INPUT_RESULT: ${{ steps.run.outputs.result }}
        INPUT_FOLDER: ${{ steps.plan.outputs.folder }}
      run: python -P -m pytest_autogpt.cli.action publish
