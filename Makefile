PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: setup demo test lint verify bench

setup: $(INSTALLED)
	@if [ "$$(uname)" = Linux ] && ! PATH="$$PATH:/sbin" ldconfig -p | grep -q 'libusb-1.0.so.0'; then \
	  { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq libusb-1.0-0; } || \
	  echo "To read RealSense files (.bag, .db3), run: sudo apt-get install libusb-1.0-0"; \
	fi

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

demo: setup
	@$(BIN)/python -m experiments.demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

verify: setup
	$(BIN)/pytest -m verify --capture=no

bench: setup
	$(BIN)/python -m benchmarks

# ablation-mask-ratio, ablation-fusion, ablation-sources, ablation-steps, ablation-sumoco
ablation-%: setup
	INCABIN_DATA="$(DATA)" INCABIN_PRESET="$(PRESET)" $(BIN)/python -m experiments.sweep $@ $(if $(SEEDS),--seeds $(SEEDS))
