"""Mirrors, worktrees, the sandbox and its way out to the network."""
