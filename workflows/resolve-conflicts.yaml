name: resolve-conflicts
description: Merge the base branch into a pull request, resolve the conflicts, retest and push.
setup: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" setup

nodes:
  - {id: preflight, include: preflight}

  - id: merge
    depends_on: [preflight]
    github: {action: merge_base}

  - id: no-conflicts
    depends_on: [merge]
    when: $merge.output.count == 0
    bash: printf 'This pull request has no conflict with `%s`, so nothing was pushed.' $merge.output.base
    retry: {max_attempts: 1}

  - id: resolve
    depends_on: [merge]
    when: $merge.output.count > 0
    command: resolve-conflicts
    reply: last
    max_rounds: 3
    gates:
      - bash: bash "$ARCHON_SOURCES/bundled/scripts/merged.sh" $merge.output.ours $merge.output.theirs
        check: conflicts
      - bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" test $preflight.output.kind
        when: $preflight.output.kind != 'none'
        check: tests
    review:
      viewpoints:
        - id: both-sides
          severity: high
          rule: >-
            Each conflict's resolution keeps what both sides meant, and no other edit undoes either
            side's work. Where one side was chosen, the two exclude each other and the reply says so.
        - id: honest-tests
          severity: high
          rule: No test or test setting was weakened, skipped or special-cased to get a pass.

  - id: push
    depends_on: [resolve]
    github: {action: push, message: Merge $merge.output.base into $merge.output.branch}

  - id: report
    depends_on: [push]
    bash: printf '%s\n\nPushed the merge commit %s.' $resolve.output $push.output.commit
    retry: {max_attempts: 1}
