"""Turns YAML files into validated workflows."""
