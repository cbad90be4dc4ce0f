"""Errors that are meant for the person who asked."""


class Refused(Exception):
    """The request was not carried out. The message says why, and what to do instead."""


class Held(Refused):
    """Another unfinished run is writing to the same branch or folder."""

    def __init__(self, name: str, run_id: str) -> None:
        super().__init__(f"Run {run_id} is still working on {name}. Finish or cancel it first.")
        self.name = name
        self.run_id = run_id


class Superseded(Exception):
    """Someone else has written to the run, so this writer's view of it is out of date."""
