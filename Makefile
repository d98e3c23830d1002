# Each target first installs what it needs into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo examples test test-lowest lint verify bench

demo: .venv/installed demo/truth.tsv
	$(BIN)/portab decompose --score demo/score.txt \
	  --source-effects demo/gwas.EUR.tsv.gz --source demo/panel --source-samples POP=EUR \
	  --target-effects demo/gwas.AFR.tsv.gz --target demo/panel --target-samples POP=AFR \
	  --out demo/report.html --out demo/split.png --format table

demo/truth.tsv: testdata/make_demo.py | .venv/installed
	$(BIN)/python testdata/make_demo.py demo

# Runs the examples of the README and the tutorial, and writes their output and figures into them.
examples: .venv/installed-dev
	$(BIN)/python -m tests.support.examples

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8

# The tests with the lowest version of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	sed -n '/^dependencies/,/^]/s/^ *"\([^>]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml \
	  > .venv-lowest/constraints.txt
	echo 'pyparsing<3.3' >> .venv-lowest/constraints.txt  # later ones warn in the old matplotlib
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/constraints.txt --editable '.[dev]'
	.venv-lowest/bin/pytest --numprocesses auto --maxprocesses 8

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
