PYTHON ?= python3
PYTEST_ARGS ?=
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -n auto --dist worksteal $(PYTEST_ARGS)

OLDEST := .tools/oldest

AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
	@github/copilot@1.0.102 opencode-ai@1.19.5
CLIS := .tools/clis
# On Linux the agents' tests get a network that has only loopback.
OFFLINE := $(if $(filter Linux,$(shell uname)),bwrap --dev-bind / / --unshare-net)

.PHONY: demo test test-oldest test-toolchains test-agents test-containers test-install lint

demo: .venv/installed
	$(BIN)/autogpt demo

test: .venv/installed-dev
	$(BIN)/python -m compileall -q pytest_autogpt
	$(PYTEST)

test-oldest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --compile-bytecode --resolution lowest-direct --editable '.[dev]'
	$(OLDEST)/bin/python -m pytest -n auto --dist worksteal $(PYTEST_ARGS)

test-toolchains: .venv/installed-dev
	$(PYTEST) -m toolchains

test-install: .venv/installed-dev
	$(PYTEST) -m install

test-agents: .venv/installed-dev $(CLIS)/installed
	env -i PATH="$$PATH" CI="$$CI" AUTOGPT_TEST_CLIS="$(CURDIR)/$(CLIS)/node_modules/.bin" $(OFFLINE) $(PYTEST) -m agents

test-containers: .venv/installed-dev $(CLIS)/installed
	tests/containers/with-podman $(PYTEST) -p no:cacheprovider -m containers

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

$(CLIS)/installed: Makefile
	npm install --prefix $(CLIS) --no-audit --no-fund $(AGENTS)
	touch $@
