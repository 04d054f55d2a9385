PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PIP := $(BIN)/python -m pip install --quiet
# Each worker takes consecutive tests, which share their servers and trained models.
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist worksteal
# The tests start many processes, and each would compile all the code.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run workshop setup test test-all lint bench

run: .venv/.run
	$(BIN)/python -m core

workshop: .venv/.run
	$(BIN)/python -m core workshop

setup: .venv/.dev

test: .venv/.dev
	$(PYTEST) -m "not slow"

test-all: .venv/.dev
	$(PYTEST)

lint: .venv/.dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# Name some to run only those, as in: make bench ONLY="speed filters"
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

.venv/.run: requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Digit Lab needs Python 3.14 or newer.")'
	test -d $(BIN) || $(PYTHON) -m venv .venv
	$(PIP) -r requirements.txt
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.run pyproject.toml
	$(PIP) --group $*
	@touch $@
