"""How much a repository may ask the loader to read. Past these, it refuses at once."""

MIB = 1 << 20

FILE_BYTES = 4 * MIB  # one workflow or config file
SOURCES_BYTES = 64 * MIB  # all frozen files together
SOURCES_FILES = 10_000
NESTING = 64
ALIAS_BYTES = 4 * MIB  # what YAML aliases may add to a file

INCLUDE_DEPTH = 3
GROUP_DEPTH = 8
RUN_DEPTH = 5

# For one workflow, with its includes expanded and the workflows that it starts.
EXPANDED = {
    "nodes": (50_000, "nodes"),
    "links": (1_000_000, "dependencies and references"),
    "text": (64 * MIB, "characters of prompts, scripts and included files"),
}

PROBLEMS = 100  # errors, and again warnings, shown for one workflow
