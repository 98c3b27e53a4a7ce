# Copy to .github/workflows/caveman.yml. It needs the secret ANTHROPIC_API_KEY, and the variable CAVEMAN_REPOSITORY
# with the git URL of caveman's source. For a project that is not npm's, change its install, --verify and --protect.
name: caveman
on:
  workflow_dispatch:
    inputs:
      task:
        description: What to do
        required: true
permissions:
  contents: read
jobs:
  caveman:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install caveman
        env:
          SOURCE: ${{ vars.CAVEMAN_REPOSITORY }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$SOURCE"
          mkdir "$RUNNER_TEMP/caveman"
          echo "CAVEMAN_STATE_DIR=$RUNNER_TEMP/caveman/state" >> "$GITHUB_ENV"
      - name: Install the project's dependencies
        run: npm ci
      - name: Run
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          # In a variable and on standard input, the task is never shell text or a flag.
          TASK: ${{ inputs.task }}
        # --protect refuses new files under its globs too. package.json says what `npm test` runs.
        run: |
          printf '%s' "$TASK" | caveman --json --sandbox require \
            --model claude-haiku-5-5 --escalate claude-sonnet-5-5 \
            --verify 'npm test' --protect 'test/**' --protect '*.test.*' --protect package.json \
            --budget-usd 1 --deadline 900 - > "$RUNNER_TEMP/caveman/result.json"
      - name: Make the patch
        if: always()
        run: caveman show --diff > "$RUNNER_TEMP/caveman/changes.patch"
      # The state directory holds unmasked copies of changed files, and whoever can read the repository can fetch this.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: caveman
          path: ${{ runner.temp }}/caveman
          include-hidden-files: true
          retention-days: 7
