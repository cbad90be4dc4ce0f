name: plan
description: Turn a goal, or the issue's task list, into typed steps, and carry them out once approved.
returns: report

nodes:
  - id: plan
    evidence: [issue]
    plan:
      goal: $ARGUMENTS
      approval: always
      steps: {change: change, investigate: investigate}

  - id: report
    depends_on: [plan]
    bash: printf %s $plan.output.summary
    retry: {max_attempts: 1}

  - id: pr
    depends_on: [report]
    github: {action: open_pr, draft: true, body: $report.output}
