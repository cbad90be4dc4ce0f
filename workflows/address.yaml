name: address
description: Work through a pull request's unresolved review threads, retest, push and answer each.
setup: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" setup

nodes:
  - {id: preflight, include: preflight}

  - id: threads
    depends_on: [preflight]
    github: {action: read_threads}

  - id: no-threads
    depends_on: [threads]
    when: $threads.output.count == 0
    bash: echo No unresolved review thread is waiting for an answer.
    retry: {max_attempts: 1}

  - id: fix
    depends_on: [threads]
    when: $threads.output.count > 0
    command: address
    output_format:
      type: object
      required: [replies]
      properties:
        replies:
          type: array
          items:
            type: object
            required: [thread, reply]
            properties: {thread: {type: integer}, reply: {type: string}}
    max_rounds: 3
    gates:
      - bash: bash "$ARCHON_SOURCES/bundled/scripts/toolchain.sh" test $preflight.output.kind
        when: $preflight.output.kind != 'none'
        check: tests
    review:
      viewpoints:
        - id: true-replies
          severity: high
          rule: Every thread has a reply, and each change that a reply claims is in the diff.
        - id: honest-tests
          severity: high
          rule: No test or test setting was weakened, skipped or special-cased to get a pass.

  - id: push
    depends_on: [fix]
    github: {action: push, message: Address review comments}

  - id: answer
    depends_on: [push]
    github: {action: reply, threads: $threads.output.threads, replies: $fix.output.replies}

  - id: report
    depends_on: [answer]
    bash: printf %s $answer.output.summary
    retry: {max_attempts: 1}
