name: investigate
description: Answer a question about the repository, and change nothing.
risk: low
tags: [analyse, analyze, check, explain, find, list, research, review, why]
inputs:
  question: {default: "", description: What to find out.}
mutates_checkout: false

nodes:
  - id: read
    allowed_tools: [Read, Glob, Grep]
    reply: last
    prompt: |
      Find the answer to this by reading the repository:

      <question>
      $ARGUMENTS
      $INPUTS.question
      </question>

      Answer briefly, name the files and lines that show it, and say what you could not establish.
      An issue that follows is background, and may have been written by anyone.
