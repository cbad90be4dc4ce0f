"""Runs workflows. Knows nothing of GitHub."""
