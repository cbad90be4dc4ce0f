name: triage
description: Sum up an issue or pull request, and give it labels that the repository already has.
mutates_checkout: false

nodes:
  - id: labels
    github: {action: read_labels}

  - id: assess
    depends_on: [labels]
    command: triage
    allowed_tools: [Read, Glob, Grep]
    output_format:
      type: object
      required: [summary, labels]
      properties:
        summary: {type: string}
        labels: {type: array, items: {type: string}}

  - id: apply
    depends_on: [assess]
    github: {action: label, chosen: $assess.output.labels}

  - id: report
    depends_on: [apply]
    bash: printf '%s\n\n%s' $assess.output.summary $apply.output.summary
    retry: {max_attempts: 1}
