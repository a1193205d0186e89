PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
UV := .uv/$(SCRIPTS)/uv
SYNC := $(UV) sync --locked --inexact --system-certs --compile-bytecode --quiet --no-default-groups

.PHONY: demo test lint bench environment

demo: .uv
	$(SYNC) --group demo
	$(BIN)/lunglens read "$$($(BIN)/python -c "import data_store; print(data_store.DataStore().get_path('RG1_UNCR.dcm'))")"

# One thread for each test process, since the processes already fill the cores.
test: export OMP_NUM_THREADS = 1
test: environment
	$(BIN)/pytest -n auto --dist loadfile
	LUNGLENS_TEST_DATABASE=postgresql LUNGLENS_TEST_INSTANCES=100 $(BIN)/pytest -n auto --dist loadfile tests/web

lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: environment
	$(SYNC) --group bench
	$(BIN)/python -m benchmarks.peer $(LUNGLENS_DATA)

environment: .uv
	$(SYNC) --all-extras --group dev

.uv:
	$(PYTHON) -m venv .uv
	.uv/$(SCRIPTS)/python -m pip install --quiet "uv>=0.11" || (rm -rf .uv; exit 1)
