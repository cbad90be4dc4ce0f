"""Mechanical checks of a node's work."""
