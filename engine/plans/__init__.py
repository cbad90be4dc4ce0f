"""Typed plans: a goal as steps from a closed list of kinds."""
