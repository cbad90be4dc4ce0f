name: review
description: Review a pull request, with inline comments and suggestions. It never approves.
mutates_checkout: false
returns: post
outcome_field: passed

nodes:
  - id: diff
    github: {action: read_diff}

  - id: no-changes
    depends_on: [diff]
    when: $diff.output.count == 0
    cancel: This pull request changes no file, so there is nothing to review.

  - id: reviewers
    depends_on: [diff]
    when: $diff.output.count > 0
    for_each:
      key: name
      max_parallel: 3
      items:
        - name: correctness
          focus: >-
            wrong results, unhandled cases, races, leaks, and callers or stored data that the change
            breaks
        - name: security
          focus: >-
            untrusted input that reaches a shell, query, path or page, missing permission checks,
            and exposed secrets
        - name: tests
          focus: >-
            changed behaviour that no test covers, tests that were weakened or cannot fail, and
            documentation that the change makes untrue
    command: review
    allowed_tools: [Read, Glob, Grep]
    output_format:
      type: object
      required: [findings]
      properties:
        findings:
          type: array
          maxItems: 20
          items:
            type: object
            required: [path, line, quote, problem, severity, suggestion]
            properties:
              path: {type: string}
              line: {type: integer}
              quote: {type: string}
              problem: {type: string}
              severity: {type: string, enum: [high, mid, low]}
              suggestion: {type: string}

  - id: post
    depends_on: [reviewers]
    github: {action: review, findings: $reviewers.output}
    output_format:
      type: object
      required: [passed]
      properties: {passed: {type: boolean}, summary: {type: string}, url: {type: string}}
