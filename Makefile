PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: install run test lint

install: $(VENV)/.installed

run: install
	INTACT_LOG_LEVEL=$${INTACT_LOG_LEVEL:-WARNING} $(BIN)/intact serve --demo $(ARGS)

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install
	$(PIP) --quiet --editable '.[lint]'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("Intact needs Python 3.11 or later; try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(PIP) --editable '.[test]'
	$(BIN)/intact warm-up
	touch $@
