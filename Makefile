PYTHON ?= python3
# Many tests wait on servers, so two cores carry three workers.
TEST_WORKERS ?= 3
BIN := .venv/bin

.PHONY: demo test lint ui install

demo: install
	$(BIN)/ctxload demo data

test: install
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ui: install
	$(BIN)/ctxload ui --project data

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
