PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint

run: .venv/for-running
	@PATH="$(CURDIR)/$(BIN):$$PATH" scripts/run.sh $(PORT)

test: lint
	$(BIN)/pytest

lint: .venv/for-development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/for-running: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing. The first time takes a few minutes."
	$(INSTALL) '.[local]'
	@touch $@

.venv/for-development: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[local,dev,benchmarks]'
	@touch $@ .venv/for-running
