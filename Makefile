PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
MARKS := not slow
# Or each of the tests' many processes would compile the same modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all check bench

run: $(VENV)/.runs
	@$(BIN)/mynah

test: $(VENV)/.tests
	$(BIN)/python -m tests.prepare $(if $(filter not,$(MARKS)),,--all)
	$(BIN)/pytest -q -n 4 --dist loadfile --no-loadscope-reorder -m '$(MARKS)' $(ARGS)

test-all:
	$(MAKE) test MARKS=

check: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.reference --check
	$(BIN)/python -m scripts.translations --check

bench: $(VENV)/.tests
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Mynah needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runs: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Mynah into $(VENV); this takes a minute."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.tests: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.runs
