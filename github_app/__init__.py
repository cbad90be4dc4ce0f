"""The GitHub App and the command line, built on the engine."""
