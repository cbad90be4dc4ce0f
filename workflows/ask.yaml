name: ask
description: Answer a question about the repository, this issue or this pull request, and change nothing.
mutates_checkout: false

nodes:
  - id: answer
    command: ask
    allowed_tools: [Read, Glob, Grep]
    reply: last
