PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEV_INSTALLED := $(VENV)/.dev-installed

.PHONY: demo check lint test wheel bench scores screenshots

demo: $(INSTALLED)
	$(BIN)/ciwatch --demo --inbox

check: lint test scores wheel

lint: $(DEV_INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(DEV_INSTALLED)
	$(BIN)/pytest -q -n auto

# Runs the built wheel from outside the checkout, on the newest and the lowest versions of its dependencies.
wheel: $(DEV_INSTALLED)
	$(BIN)/python -m tests.installation wheel

bench: $(DEV_INSTALLED)
	$(BIN)/python -m tests.bench

# Fails below a target. A scorer whose data in ../shared is absent says so and passes.
scores: $(DEV_INSTALLED)
	$(BIN)/python -m tests.bench.score_grids
	$(BIN)/python -m tests.bench.score_logs
	$(BIN)/python -m tests.bench.score_blame
	$(BIN)/python -m tests.bench.score_tests
	$(BIN)/python -m tests.bench.score_reports
	$(BIN)/python -m tests.bench.score_pairs

# Also rewrites the manual's table of keys. The tests hold both to the code.
screenshots: $(DEV_INSTALLED)
	TZ=UTC $(BIN)/python -m tests.screenshots
	$(BIN)/python -m tests.key_table

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(DEV_INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ $(INSTALLED)
