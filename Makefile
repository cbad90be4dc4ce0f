BIN := .venv/bin
# Tests and benchmarks find uv and bun here.
WITH_TOOLS := PATH="$(CURDIR)/$(BIN):$$PATH"
BENCHMARKS := $(filter-out benchmarks/_%,$(sort $(wildcard benchmarks/*.py)))

.PHONY: setup setup-dev demo test lint bench

setup:
	@bash scripts/setup.sh

setup-dev:
	@bash scripts/setup.sh dev

demo: setup
	$(BIN)/archon demo

test: setup-dev
	$(WITH_TOOLS) $(BIN)/pytest --numprocesses auto --maxprocesses 8

lint: setup-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup-dev
	@set -e; for file in $(BENCHMARKS); do echo "== $$file"; $(WITH_TOOLS) $(BIN)/python $$file; done
