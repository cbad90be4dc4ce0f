"""Bundled workflows, prompts and scripts. Data only."""
