"""The `archon` command."""
