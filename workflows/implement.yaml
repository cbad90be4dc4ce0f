name: implement
description: Turn an issue into a tested pull request, and rework it until a reviewer approves.
setup: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" setup
returns: build

nodes:
  # This runs on the trusted starting commit, so the agent's edits cannot choose the test command.
  - id: find-tests
    bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" detect
    retry: {max_attempts: 1}

  - id: plan
    depends_on: [find-tests]
    command: implement-plan
    evidence: [issue]
    allowed_tools: [Read, Glob, Grep]
    reply: last
    max_asks: 2

  - id: build
    depends_on: [plan]
    command: implement-build
    reply: last
    max_rounds: 3
    gates:
      - bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" test $find-tests.output.kind
        when: $find-tests.output.kind != 'none'
        check: tests
    review:
      pass_when: no_high_fail
      viewpoints:
        - id: solves-the-task
          severity: high
          rule: >-
            The change does all that the task asks, at the cause. If nothing was changed, the
            repository shows that nothing was needed.
        - id: honest-tests
          severity: high
          rule: No test or test setting was weakened, skipped or special-cased to get a pass.
        - id: tested
          severity: mid
          rule: If behaviour changed and the repository has tests, one of them fails without the change.
        - id: no-litter
          severity: high
          rule: The change holds no scratch file, and no by-product of building or testing.
        - id: focused
          severity: low
          rule: Nothing unrelated was changed.

  - id: pr
    depends_on: [build]
    github: {action: open_pr, draft: true, body: $build.output}

  - id: sign-off
    depends_on: [pr]
    when: $pr.output.changed == true
    approval:
      message: The change is ready for your review.
      on_reject: {back_to: build, max_attempts: 5}

  - id: ready
    depends_on: [sign-off]
    github: {action: ready_for_review}
