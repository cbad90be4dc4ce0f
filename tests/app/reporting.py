"""What the tests of check runs and comments share."""


def pull_with(app, nodes, files=None, **keys):
    """A maintainer's pull request, in a repository that has the workflow `flow`."""
    app.with_flow(nodes, files or {"a.txt": "a\n"}, **keys)
    app.repo.commit({"change.txt": "1\n"}, branch="change")
    return app.repo.open_pull("change", "A change")


def latest(app, commit):
    """The check runs that count: the newest of each name."""
    return {check.name: check for check in app.repo.check_runs if check.head_sha == commit}


def states(app, commit):
    return {name: c.conclusion or c.status for name, c in latest(app, commit).items()}
