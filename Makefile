# Each target sets up what it needs in .venv and .tools. Pass options in ARGS: make run ARGS='--port 9000'
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
BENCHMARKS ?= $(filter-out big_cluster mixed_cluster,$(basename $(notdir $(shell grep -l __main__ benchmarks/*.py))))

.PHONY: run test test-live lint bench tools

run: .venv/run-installed
	$(BIN)/whyscale serve $(ARGS)

test: .venv/dev-installed
	$(BIN)/pytest $(ARGS)

test-live: tools
	$(BIN)/pytest -m live $(ARGS)

# Runs every check, even after one has failed.
lint: .venv/dev-installed
	@status=0; for check in 'ruff check' 'ruff format --check' 'mypy --strict' lint-imports; do \
		echo "$$check"; $(BIN)/$$check || status=1; done; exit $$status

bench: tools
	@set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python -m benchmarks.$$name $(ARGS); done

tools: .venv/dev-installed
	@$(BIN)/python -m tests.live.install

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Whyscale needs Python 3.11 or newer. Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/run-installed: pyproject.toml | $(BIN)/pip
	@echo "Installing Whyscale into .venv. The first time takes about a minute."
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[aws,pdf]'
	@$(BIN)/python -m compileall -q dashboard decisions
	@touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	@echo "Installing Whyscale and its test tools into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@$(BIN)/python -m compileall -q dashboard decisions
	@touch $@ .venv/run-installed
