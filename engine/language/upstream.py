"""The names of Archon's built-in files, so that a missing one can be explained."""


def _prefixed(names: str) -> frozenset[str]:
    return frozenset(f"archon-{name}" for name in names.split())


WORKFLOWS = _prefixed(
    """
    adversarial-dev architect assist comprehensive-pr-review create-issue
    feature-development fix-github-issue idea-to-pr interactive-prd issue-review-full
    piv-loop plan-to-pr ralph-dag refactor-safely remotion-generate resolve-conflicts
    review-block smart-pr-review test-loop-dag validate-pr workflow-builder
    """
)
COMMANDS = _prefixed(
    """
    assist auto-fix-review code-review-agent comment-quality-agent confirm-plan create-plan
    create-pr docs-impact-agent error-handling-agent finalize-pr fix-issue implement
    implement-issue implement-review-fixes implement-tasks investigate-issue
    issue-completion-report parse-user-request plan-setup post-review-to-pr pr-review-scope
    ralph-generate ralph-prd resolve-merge-conflicts self-fix-all simplify-changes
    sync-pr-with-main synthesize-review test-coverage-agent validate
    validate-pr-code-review-feature validate-pr-code-review-main validate-pr-e2e-feature
    validate-pr-e2e-main validate-pr-report web-research workflow-summary
    """
)


def copy_advice(kind: str, file_name: str, folder: str) -> str:
    return (
        f"Copy .archon/{kind}/defaults/{file_name} from the coleam00/Archon repository "
        f"to {folder}/{file_name}."
    )
