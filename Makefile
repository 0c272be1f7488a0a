# Each target sets up what it needs. PYTHON picks the interpreter; ARGS goes to the target's program.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start many processes, each of which would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
# Two more than there are cores, since the tests often wait.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 2)
PYTEST = $(BIN)/pytest -n $(WORKERS) --dist worksteal

.PHONY: demo test test-slow programs lint lock chaos bench frameworks

demo: $(VENV)/.has-requirements-run
	@scripts/need git
	@scripts/need redis || echo "Going on without a Redis server."
	$(BIN)/nodgate demo $(ARGS)

test: $(VENV)/.has-requirements-dev
	@scripts/need git redis
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: programs
	$(PYTEST) -m slow $(ARGS)

# What the slow tests drive. Those whose program is missing are skipped, or fail if CI is set.
programs: $(VENV)/.has-requirements-dev
	@scripts/need git redis curl chromium promtool tinyproxy
	@scripts/need valkey || echo "Going on without Valkey."
	@scripts/need actionlint || echo "Going on without actionlint."
	@scripts/need mcp-inspector || echo "Going on without the MCP Inspector."
	@scripts/need mcp-peers || echo "Going on without the MCP reference servers."
	@scripts/need coding-agents || echo "Going on without Claude Code, Codex and Gemini CLI."

lint: $(VENV)/.has-requirements-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The agent tests on other versions of Agent Framework. ARGS=1.21 picks one.
frameworks: | $(BIN)/uv
	@scripts/need git redis
	scripts/frameworks $(PYTHON) $(ARGS)

chaos: $(VENV)/.has-requirements-dev
	@scripts/need redis
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV)/.has-requirements-dev .venv-agno/.has-agno
	@scripts/need redis
	$(BIN)/python -m benchmarks --peer .venv-agno/bin/python $(if $(CALLS),--calls "$(CALLS)") $(ARGS)

.venv-agno/.has-agno: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(PYTHON) .venv-agno
	$(BIN)/uv pip install --quiet --python .venv-agno 'agno[os,slack,sqlite]==3.1.10' aiohttp
	@touch $@

# Keeps the locked versions where it can; ARGS=--upgrade takes the newest.
lock: | $(BIN)/uv
	scripts/lock $(ARGS)

$(BIN)/pip:
	@scripts/make-venv $(PYTHON) $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements-dev.txt uv

$(VENV)/.has-requirements-run: requirements-run.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

# pip takes minutes over this many packages.
$(VENV)/.has-requirements-dev: requirements-dev.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --requirements $< --editable .
	@touch $@
