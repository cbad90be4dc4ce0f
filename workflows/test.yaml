name: test
description: Run the repository's tests and show the result as the check `tests`. It calls no model.
setup: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" setup
mutates_checkout: false

nodes:
  - id: find-tests
    bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" detect
    retry: {max_attempts: 1}

  # A run that completed would show a green check.
  - id: no-tests
    depends_on: [find-tests]
    when: $find-tests.output.kind == 'none'
    cancel: >-
      This is **not tested**, as no test command was found. `test` in `.archon/config.yaml` names one.

  - id: tests
    depends_on: [find-tests]
    when: $find-tests.output.kind != 'none'
    bash: |
      export TEST_REPORT="$ARTIFACTS_DIR/junit.xml"
      bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" test $find-tests.output.kind >&2
    check: {name: tests, junit: $ARTIFACTS_DIR/junit.xml}
