name: preflight
description: Check that a run can push to this pull request, and find its test command.
mutates_checkout: false
returns: find-tests

nodes:
  - id: can-push
    github: {action: require_push}

  - id: find-tests
    depends_on: [can-push]
    bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" detect
    retry: {max_attempts: 1}
