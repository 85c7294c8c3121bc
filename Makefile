# Needs only Python 3.11 or later. uv goes into .tools, and everything in uv.lock into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked

.PHONY: demo test lint install

demo: install
	$(RUN) firstbite demo

test: install
	$(RUN) pytest

lint: install
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-cache

install: $(UV)
	$(UV) sync --locked

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet 'uv>=0.14,<0.15'
