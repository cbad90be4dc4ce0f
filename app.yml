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
  checks: write # check runs

default_events:
  - issue_comment
  - pull_request_review
  - pull_request_review_comment
