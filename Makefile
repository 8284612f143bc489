PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .venv/peers
LOWEST := .venv/lowest
TOOLS := $(foreach tool,bqemulator fakesnow dbt,.venv/$(tool)/.installed)

.PHONY: demo test lint lowest soak bench docs pins

demo: $(INSTALLED)
	$(BIN)/ad-assets demo

test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The product, started on the oldest release that pyproject.toml allows of each dependency.
lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python --resolution lowest-direct -e '.[bigquery,snowflake]'
	.ci/start $(LOWEST)/bin

soak: $(INSTALLED) $(TOOLS)
	$(BIN)/pytest -n 2 --dist worksteal -m soak --timeout 7200

bench: $(INSTALLED) $(PEERS)/.installed
	$(BIN)/python -m benchmarks $(CASES)

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

pins: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv==0.14.0

$(INSTALLED): $(BIN)/uv pyproject.toml requirements.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	touch $@

# The warehouses' emulators and dbt have pins that conflict with ours, and with each other's.
$(TOOLS): .venv/%/.installed: ad_assets_tests/warehouse/tools/%.txt $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --compile-bytecode -r $<
	touch $@

$(PEERS)/.installed: $(BIN)/uv benchmarks/requirements.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(PEERS)
	$(BIN)/uv pip install --quiet --python $(PEERS)/bin/python --compile-bytecode -r benchmarks/requirements.txt
	touch $@
