PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed
# Their own requirements need a compiler, or replace headless OpenCV. mmdet refuses mmcv 2.2.
OPENMMLAB := mmengine==0.10.7 mmcv-lite==2.1.0 mmdet==3.3.0 mmpose==1.3.2

.PHONY: setup demo test lint verify bench

setup: $(INSTALLED)
	@if [ "$$(uname)" = Linux ] && ! PATH="$$PATH:/sbin" ldconfig -p | grep -q 'libusb-1.0.so.0'; then \
	  { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq libusb-1.0-0; } || \
	  echo "To read RealSense files (.bag, .db3), run: sudo apt-get install libusb-1.0-0"; \
	fi

$(INSTALLED): pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	$(BIN)/pip install --no-deps $(OPENMMLAB)
	touch $@

demo: setup
	@$(BIN)/python -m experiments.demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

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
