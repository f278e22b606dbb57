PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
#: The extra that matches the CUDA driver: cuda12 or cuda13.
CUDA ?= cuda13
#: Passed on to pytest, the soak or the benchmark.
ARGS ?=

.PHONY: demo test test-all test-gpu test-windows lint docs soak benchmark benchmark-gpu

demo: $(VENV)/has-demo
	$(BIN)/python examples/demo.py

# Without the slowest tests, and with a sample of the costly cases.
test: $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal --sample $(ARGS)

test-all: $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

# The first tier is short, and touches every route.
test-gpu: $(VENV)/has-test $(VENV)/has-toolkit
	$(BIN)/python -m pytest --require-gpu -n 4 -m first_tier $(ARGS)
	$(BIN)/python -m pytest --require-gpu -n 4 -m "gpu and not first_tier" $(ARGS)

# The tests of `make test`, on Python for Windows. It needs Wine and micromamba.
test-windows: $(VENV)/has-uv
	PATH="$(abspath $(BIN)):$$PATH" tools/wine-python .venv-windows \
		-m pytest -n 2 --dist worksteal --sample $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(VENV)/has-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs output/manual

soak: $(VENV)/has-test
	$(BIN)/python -m tests.linalg.accuracy.soak $(ARGS)

# PyTorch and JAX join the comparison if you install them into the environment.
benchmark: $(VENV)/has-examples
	$(BIN)/python -m benchmarks $(ARGS)

# The short form, which prints the thresholds. ARGS="table --gpu" gives the long one.
benchmark-gpu: $(VENV)/has-demo $(VENV)/has-toolkit
	$(BIN)/python -m benchmarks $(or $(ARGS),gpu)

$(VENV)/has-toolkit: $(VENV)/has-$(CUDA)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check "cupy-$(CUDA)x[ctk]"
	touch $@

$(VENV)/has-uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp per extra, so that each target installs only what it needs, and only once.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
