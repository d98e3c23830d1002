# Each target first installs what it needs into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint verify bench

demo: .venv/installed
	$(BIN)/portab decompose --score testdata/score.txt \
	  --source-effects testdata/effects.source.tsv --target-effects testdata/effects.target.tsv \
	  --source testdata/cohort --source-samples POP=SOURCE \
	  --target testdata/cohort --target-samples POP=TARGET --format table

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# ONLY="name ..." picks some of the simulations or benchmarks.
verify: .venv/installed-dev
	$(BIN)/python -m tests.verify $(ONLY)

bench: .venv/installed-dev
	$(BIN)/python -m tests.bench $(ONLY)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
