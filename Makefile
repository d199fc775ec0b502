PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

# The tests' install compiles nothing, so each module must be cached when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint precompile

run: .venv/for-running
	@PATH="$(CURDIR)/$(BIN):$$PATH" scripts/run.sh $(PORT)

# Three workers of one thread each keep two cores busy, since many tests wait on a process.
test: .venv/for-development
	@$(MAKE) --no-print-directory --jobs 2 lint precompile
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder \
		--durations 20

# Imports what the tests do, or else each worker would compile it. They report any error themselves.
precompile: .venv/for-development
	@$(BIN)/pytest --collect-only >/dev/null || true

lint: .venv/for-development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --check

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/for-running: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing. The first time takes a few minutes."
	@scripts/prefer-cpu-torch.sh $(BIN)/pip
	$(INSTALL) --editable '.[local]'
	@touch $@

.venv/for-development: pyproject.toml constraints.txt | $(BIN)/pip
	@scripts/prefer-cpu-torch.sh $(BIN)/pip
	$(INSTALL) --no-compile --editable '.[local,dev,benchmarks]'
	@touch $@ .venv/for-running
