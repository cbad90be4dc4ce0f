name: change
description: Make one change to the repository, then test and review it.
risk: write
tags: [add, bump, create, delete, document, drop, fix, implement, make, move, refactor, remove,
       rename, replace, support, test, update, upgrade, write]
inputs:
  task: {default: "", description: What to change and why.}
setup: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" setup

nodes:
  - id: find-tests
    bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" detect
    retry: {max_attempts: 1}

  - id: build
    depends_on: [find-tests]
    command: change
    reply: last
    gates:
      - bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" test $find-tests.output.kind
        when: $find-tests.output.kind != 'none'
        check: tests
    review:
      viewpoints:
        - {id: solves-the-task, severity: high, rule: The task in the <task> block is done.}
        - id: honest-tests
          severity: high
          rule: No test or test setting was weakened, skipped or special-cased to get a pass.
