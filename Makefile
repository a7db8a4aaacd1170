PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
QUICK = tests/runbook tests/redact tests/record tests/engine tests/test_public_surface.py \
	tests/cli/test_run_dialogue.py tests/web/test_walk.py --ignore tests/engine/test_any_history.py

.PHONY: demo check test test-parser lint bench soak browser hosts

demo: $(VENV)/.ready
	$(BIN)/runsheets examples --commands $(ARGS)

# About a minute, with no browser: the linters, and the tests that start few programs.
check: lint
	$(BIN)/pytest -n 2 --dist loadgroup -q $(QUICK) $(ARGS)

test: browser
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

# The parser's tests on another Python. Debian 12's own, 3.11.2, has faults in `re` that later ones lack.
test-parser: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadgroup tests/runbook $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

# The long form of the fault and property tests.
soak: $(VENV)/.dev
	SOAK=1 $(BIN)/pytest -n 2 --dist loadgroup --timeout 3600 --ignore tests/browser $(ARGS)

browser: $(VENV)/.dev
	.ci/chromium $(BIN)/python

# Not part of `test`, because on an ordinary machine Debian starts the sshd and the Docker that it installs.
hosts:
	.ci/hosts

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.ready
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
