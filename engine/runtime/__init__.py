"""Events, the run state folded from them, and the scheduler that drives a run."""
