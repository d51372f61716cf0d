name: Agent benchmark

on:
  pull_request:
    paths: ["**/CLAUDE.md", "**/AGENTS.md", ".claude/**"]

permissions:
  contents: read

# Two runs at once would each pay for the baseline.
concurrency: agent-benchmark

jobs:
  compare:
    # Pull requests from forks get no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # tasks come from the whole history
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Restore trials and environments
        uses: actions/cache/restore@v4
        with:
          path: |
            .autogpt/data
            ~/.cache/pytest-autogpt
          key: autogpt-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: autogpt-

      - name: Install
        env:
          SOURCE: ${{ vars.PYTEST_AUTOGPT_SOURCE }} # a wheel, or git+https://... at a commit
        run: |
          pip install "$SOURCE"
          npm install -g @anthropic-ai/claude-code@2.1.358

      - name: Run the base branch's agent files, then the pull request's
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          merged=$(git rev-parse HEAD)
          run=(autogpt bench run --agent claude --model sonnet --agent-files current --limit 50 --budget 25 -n 4)
          run+=(--min-pass-rate 0) # fails if errors or the budget cut over a tenth of the trials
          git checkout --quiet "$BASE"
          autogpt bench mine --rev "$BASE"
          "${run[@]}" --variant baseline
          git checkout --quiet "$merged"
          "${run[@]}" --variant proposed

      - name: Save trials and environments, even after a failure
        if: always()
        uses: actions/cache/save@v4
        with:
          path: |
            .autogpt/data
            ~/.cache/pytest-autogpt
          key: autogpt-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Compare
        run: autogpt bench report baseline proposed --markdown --html report.html --fail-on worse >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: agent-benchmark
          path: report.html
