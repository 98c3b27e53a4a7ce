# Add to .gitlab-ci.yml, and start it with "New pipeline". It needs the masked variable ANTHROPIC_API_KEY, and
# CAVEMAN_REPOSITORY with the git URL of caveman's source. For a project that is not npm's, change the second job's
# image, its install, --verify and --protect.
variables:
  TASK:
    value: ""
    description: What to do
    expand: false

# The binary is static, so the next job's image can be any that has the project's tools.
caveman-install:
  image: rust:1.95-bookworm
  rules:
    - if: $TASK
  needs: []
  variables:
    GIT_STRATEGY: none
    RUSTFLAGS: -C target-feature=+crt-static
  before_script: []
  script:
    - cargo install --locked --git "$CAVEMAN_REPOSITORY" --target "$(rustc --print host-tuple)" --root caveman-tool
  artifacts:
    paths: [caveman-tool/bin]
    expire_in: 1 day

caveman:
  image: node:22
  rules:
    - if: $TASK
  needs: [caveman-install]
  timeout: 30m
  before_script:
    # caveman's own files stay out of the project until the run is over.
    - outside=$(mktemp -d)
    - mv caveman-tool "$outside/tool"
    - mkdir "$outside/run"
    - export PATH="$outside/tool/bin:$PATH" CAVEMAN_STATE_DIR="$outside/run/state"
    - npm ci
  script:
    # In a variable and on standard input, the task is never shell text or a flag.
    # --protect refuses new files under its globs too. package.json says what `npm test` runs.
    - |
      status=0
      printf '%s' "$TASK" | caveman --json \
        --model claude-haiku-5-5 --escalate claude-sonnet-5-5 \
        --verify 'npm test' --protect 'test/**' --protect '*.test.*' --protect package.json \
        --budget-usd 1 --deadline 900 - > "$outside/run/result.json" || status=$?
    - caveman show --diff > "$outside/run/changes.patch" || status=$?
    - mv "$outside/run" caveman-run
    - exit "$status"
  # The state directory holds unmasked copies of changed files.
  artifacts:
    when: always
    access: developer
    paths: [caveman-run]
    expire_in: 1 week
