name: fix-ci
description: Read why GitHub Actions failed on a pull request, fix the cause, retest and push.
setup: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" setup

nodes:
  - {id: preflight, include: preflight}

  - id: jobs
    depends_on: [preflight]
    github: {action: read_failed_jobs}

  - id: no-failure
    depends_on: [jobs]
    when: $jobs.output.count == 0
    bash: echo "No GitHub Actions job has failed on this pull request's latest commit."
    retry: {max_attempts: 1}

  - id: fix
    depends_on: [jobs]
    when: $jobs.output.count > 0
    command: fix-ci
    reply: last
    max_rounds: 3
    gates:
      - bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" test $preflight.output.kind
        when: $preflight.output.kind != 'none'
        check: tests
    review:
      viewpoints:
        - id: fixes-the-cause
          severity: high
          rule: >-
            The change removes the cause of the failure in the log, and switches no check off. If
            nothing was changed, the log shows that the cause is not in the repository.
        - id: honest-tests
          severity: high
          rule: No test or test setting was weakened, skipped or special-cased to get a pass.

  - id: push
    depends_on: [fix]
    github: {action: push, message: Fix the failing CI}

  - id: report
    depends_on: [push]
    bash: |
      printf '%s\n\n' $fix.output
      if [ $push.output.changed = true ]; then
        printf 'Pushed %s. Whether that fixes CI shows in its next run.' $push.output.commit
      else
        printf 'Nothing was pushed.'
      fi
    retry: {max_attempts: 1}
