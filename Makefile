# Any Python puts uv into .tools. uv then finds or fetches the one in .python-version, and installs uv.lock into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --locked
PYTEST := $(RUN) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-slow test-system airflow lint install

demo: install
	$(RUN) firstbite demo

test: install
	$(PYTEST) -m "not slow and not system"

test-slow: install
	$(PYTEST) -m "slow and not system"

# The long runs. They need Java 17, PostgreSQL's server, Chromium, Node.js and unshare.
test-system: install
	$(RUN) pytest -m timed
	$(PYTEST) -m "system and not timed"

airflow: install
	$(RUN) python deploy/local_airflow.py

# Fresh secrets for docker-compose.yml.
.env:
	umask 077; for name in POSTGRES_PASSWORD S3_KEY S3_SECRET AIRFLOW_PASSWORD AIRFLOW_JWT_SECRET AIRFLOW_SECRET_KEY \
		SERVE_TOKEN CONSOLE_PASSWORD; do \
		echo "$$name=$$($(PYTHON) -c 'import secrets; print(secrets.token_hex(32))')"; done > $@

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
