PYTHON ?= $(or $(shell command -v python$(file <.python-version)),python3)
BIN := .venv/bin
CONNECTORS := $(notdir $(patsubst %/Makefile,%,$(wildcard connectors/*/Makefile)))
PAGES := $(wildcard docs/*.md connectors/*/README.md)

# Tests and benchmarks start hundreds of processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-integration setup lint format proto bench chaos serve build clean

demo: .venv/.with-core
	@$(BIN)/python examples/demo/run.py

test: .venv/.with-test
	$(BIN)/pytest -q -n 3 --dist worksteal -m "not integration"

test-integration: setup
	$(BIN)/pytest -q -n 3 --dist loadgroup -m integration $(if $(ONLY),-k $(ONLY)) \
		$(if $(ONLY)$(ALL),--thorough)

setup: .venv/.with-all

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/buf lint
	$(BIN)/python tools/generate_stubs.py --check
	$(BIN)/python -m headrace_host.tables --check $(PAGES)

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/python -m headrace_host.tables $(PAGES)

proto: setup
	$(BIN)/python tools/generate_stubs.py

bench: setup
	$(BIN)/python -m benchmarks $(ONLY)

chaos: setup
	$(BIN)/python -m tests.chaos $(ONLY) $(SEED:%=--seed=%) $(FAULTS:%=--faults=%) \
		$(KINDS:%=--kind=%) $(SOAK:%=--soak=%) $(JOBS:%=--jobs=%)

serve: .venv/.with-test
	@$(BIN)/python -m tests.services $(S)

build: $(CONNECTORS:%=build-%)

build-%: .venv/.with-build
	$(BIN)/python -m headrace_host.packaging $* dist/plugins

clean:
	rm -rf .venv dist .headrace

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Headrace needs Python 3.14 or later: try make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

# One stamp for each extra, so that the demo does not wait for the linters to install.
.PRECIOUS: .venv/.with-%
.venv/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".$(if $(filter-out core,$*),[$*])"
	@touch $@
