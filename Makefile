PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Options for `up` or pytest, as in: make run ARGS="--port 8001 --import shop.tasks"
ARGS ?=
# Tests mostly wait for other processes, so a few run side by side. 0 runs them in turn.
AT_ONCE ?= 3

.PHONY: run demo screenshot test test-faults benchmark setup check requirements vendor

run: setup
	@exec $(BIN)/jobsite up --import examples.first_job $(ARGS)

demo: setup
	@exec $(BIN)/jobsite up --demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/python -m tests.support.install_browser
	$(BIN)/python -m tests.support.install_node
	$(BIN)/pytest --ignore tests/faults --numprocesses $(AT_ONCE) --dist worksteal $(ARGS)

# Failovers, broken links and a chaos run: slower than the rest.
test-faults: $(VENV)/.dev
	$(BIN)/pytest tests/faults $(ARGS)

benchmark: setup
	@exec $(BIN)/python -m benchmarks $(ARGS)

screenshot: $(VENV)/.dev
	$(BIN)/python -m tests.support.install_browser
	$(BIN)/python -m docs.screenshot

setup: $(VENV)/.runtime

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what pyproject.toml allows, for every supported Python and platform.
requirements: $(VENV)/.dev
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra embedded pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --extra postgresql -c requirements.txt pyproject.toml -o requirements-dev.txt

# Refreshes the browser's libraries, with their licences. It needs npm.
VENDOR := static/queues/vendor
vendor:
	@set -e; t=$$(mktemp -d); trap 'rm -rf $$t' EXIT; m=$$t/node_modules; \
	npm install --silent --ignore-scripts --prefix $$t htmx.org@4.0.2 uplot@1.6.32; \
	for file in $$m/htmx.org/dist/htmx.min.js $$m/htmx.org/dist/ext/hx-ws.min.js \
		$$m/uplot/dist/uPlot.iife.min.js $$m/uplot/dist/uPlot.min.css; do \
		sed 's|//# sourceMappingURL=.*||' $$file > $(VENDOR)/$$(basename $$file); done; \
	cp $$m/htmx.org/LICENSE $(VENDOR)/htmx.LICENSE; cp $$m/uplot/LICENSE $(VENDOR)/uPlot.LICENSE

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Jobsite needs Python 3.11 or later: make run PYTHON=python3.11")'
	@$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/.runtime: requirements.txt pyproject.toml | $(BIN)/python
	@echo "Installing Jobsite and what it needs into $(VENV)."
	@$(BIN)/python -m pip install -q -r requirements.txt -e .
	@touch $@

$(VENV)/.dev: requirements-dev.txt $(VENV)/.runtime
	@echo "Installing the tools for tests and checks into $(VENV)."
	@$(BIN)/python -m pip install -q -r requirements-dev.txt
	@touch $@
