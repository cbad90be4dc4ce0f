# The GitHub App's manifest. It only seeds registration: editing it changes no existing App.
# Choose a name that is free on GitHub, and put your server's address in both URLs.
name: Archon App
description: Turns issues into tested pull requests with sandboxed coding agents.
url: https://archon.example.com
hook_attributes:
  url: https://archon.example.com/webhooks/github
  active: true
public: false

default_permissions:
  metadata: read # who may start a run or answer a gate
  contents: write # fetch, and push a run's branch
  issues: write # comments, reactions and labels
  pull_requests: write # open a pull request and mark it ready
  checks: write # check runs, their buttons and Re-run
  actions: read # `on.ci_failure`, and the logs that `fix-ci` reads
  members: read # teams in `approvers`
  merge_queues: read # checks in a merge queue

default_events:
  - issue_comment
  - issues
  - merge_group
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - push
  - workflow_run
