"""Turns a flowsmith flow into a workflow."""
