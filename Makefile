# Every target sets up what it needs in .venv. ISA=avx2 (say) builds one instruction set, not all.
PYTHON ?= python3
ISA ?= all

VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
export PATH := $(BIN):$(PATH)

CPP := $(shell find cpp -name '*.cpp' -o -name '*.hpp')
CPU_ISAS = $(shell $(BIN)/python -c 'from meanmap._native import cpu; print(*cpu.instruction_sets())')
TEST_ISAS = $(if $(filter all,$(ISA)),$(CPU_ISAS),$(ISA))

.PHONY: demo test lint format bench experiments build clean

demo: build $(VENV)/group-demo
	$(BIN)/python examples/demo.py build/demo

test: build $(VENV)/group-test
	set -e; for isa in $(TEST_ISAS); do echo "== $$isa"; MEANMAP_ISA=$$isa $(BIN)/pytest -q; done

lint: build $(VENV)/group-test $(VENV)/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/python .ci/tidy.py build/$(ISA)

format: $(VENV)/group-lint
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet
	$(BIN)/clang-format -i $(CPP)

bench: build $(VENV)/group-bench
	$(BIN)/python -m bench.compare $(ONLY)

experiments: build $(VENV)/group-bench
	$(BIN)/python -m bench.experiments $(ONLY)

build: $(VENV)/installed-$(ISA)

clean:
	rm -rf build $(VENV) .asv

$(VENV)/installed-$(ISA): $(CPP) CMakeLists.txt cpp/bindings/CMakeLists.txt $(VENV)/group-build
	$(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/$(ISA) \
		-Ccmake.define.MEANMAP_ISA=$(ISA) -Ccmake.define.MEANMAP_WERROR=$(if $(CI),ON,OFF)
	rm -f $(VENV)/installed-* && touch $@

$(VENV)/group-%: pyproject.toml | $(VENV)/ready
	$(BIN)/pip install --quiet --group $*
	touch $@

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	touch $@
