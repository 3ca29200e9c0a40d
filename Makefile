PYTHON ?= python3.14
VENV ?= .venv
BIN := $(VENV)/bin
SCENARIO ?= scenarios/exp2_body_first.yaml

.PHONY: run test test-slow lint check docs

run: $(VENV)/.ready
	$(BIN)/python -m sim run $(SCENARIO)

test: $(VENV)/.ready-dev
	$(BIN)/python -m pytest -q -n 2

test-slow: $(VENV)/.ready-dev
	$(BIN)/python -m pytest -q -m slow

lint: $(VENV)/.ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: $(VENV)/.ready
	$(BIN)/python -m sim check scenarios/*.yaml --junit reports/check.xml

docs: $(VENV)/.ready-dev
	$(BIN)/python -m sim schema > docs/scenario.schema.json
	$(BIN)/python -m sim schema --markdown > docs/reference.md
	$(BIN)/python -m scripts.build_api_reference > docs/api.md

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.ready: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python scripts/install_pybullet.py
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	$(BIN)/python -m compileall -q perception sim
	touch $@

$(VENV)/.ready-dev: $(VENV)/.ready
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dev]"
	touch $@
