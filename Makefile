# Every target sets up what it needs in .venv. ISA=native builds only this CPU's instruction set, as
# the demo does, and ISA=avx2 (say) a named one.
# ARGS goes to pytest. The slow targets also need the Debian packages that .ci/slow installs.
PYTHON ?= python3
ISA ?= $(if $(filter-out demo,$(MAKECMDGOALS)),all,native)

VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
export PATH := $(BIN):$(PATH)

BUILD := build/core
TEST_GROUP := test
WERROR := $(if $(CI),ON,OFF)
SETTINGS := --no-build-isolation -Cbuild-dir=$(BUILD) -Ccmake.define.MEANMAP_ISA=$(ISA) \
	-Ccmake.define.MEANMAP_WERROR=$(WERROR) $(MORE_SETTINGS)
PIP := $(BIN)/python -m pip --quiet
CMAKE := $(BIN)/python -m cmake
PYTEST := $(BIN)/python -m pytest -q $(ARGS)

CORE := $(shell find cpp -type f) CMakeLists.txt
CPP := $(shell find cpp examples tests -name '*.cpp' -o -name '*.hpp')
CPU_ISAS = $(shell $(BIN)/python -c 'from meanmap._native import cpu; print(*cpu.instruction_sets())')
ONE_ISA = $(if $(filter native,$(ISA)),$(firstword $(CPU_ISAS)),$(ISA))
TEST_ISAS = $(if $(filter all,$(ISA)),$(CPU_ISAS),$(ONE_ISA))
# The best instruction set runs every test. The others run those that reach the vector code.
VECTOR_TESTS := $(addprefix tests/,bags kernels lowrank torch statistics/test_mmd.py \
	statistics/test_shortcuts.py hypothesis/test_independence.py hypothesis/test_two_sample.py \
	hypothesis/test_rounding.py \
	bp/test_field.py::test_delta_kernels_give_discrete_loopy_bp bp/test_tree.py::test_published_messages)

SLOW := test-sanitizers test-clang test-oldest test-old-cpus test-aarch64 test-windows \
	test-macos test-huge
.PHONY: demo test lint format bench experiments calibration docs freeze build wheel clean
.PHONY: test-cpp test-wheel test-sources test-cibuildwheel slow $(SLOW)
.NOTPARALLEL:

demo: build $(VENV)/group-demo
	$(BIN)/python examples/demo.py build/demo

test: $(VENV)/group-$(TEST_GROUP) build
	MEANMAP_ISA=$(firstword $(TEST_ISAS)) $(TEST_ENV) $(PYTEST)
	set -e; for isa in $(wordlist 2,3,$(TEST_ISAS)); do MEANMAP_ISA=$$isa $(PYTEST) $(VECTOR_TESTS); done

lint: build $(VENV)/group-test $(VENV)/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/python .ci/tidy.py $(BUILD)

format: $(VENV)/group-lint
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet
	$(BIN)/clang-format -i $(CPP)

bench: build $(VENV)/group-bench build/alibi/ready build/pertpy/ready
	$(BIN)/python -m bench.compare $(ONLY)

experiments: build $(VENV)/group-bench build/alibi/ready
	$(BIN)/python -m bench.experiments $(ONLY)

calibration: build $(VENV)/group-test
	$(BIN)/python -m bench.calibration $(ONLY)

docs: build $(VENV)/group-docs
	rm -rf docs/reference
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env docs build/docs

freeze: build $(VENV)/group-test
	$(BIN)/python tests/promises.py
	cd tests && $(BIN)/python -m helpers.saved

build: $(VENV)/installed-$(ISA)

wheel: $(VENV)/group-build $(VENV)/group-package
	rm -rf build/wheel dist/*.whl
	$(PIP) wheel --no-deps --wheel-dir build/wheel . $(SETTINGS)
	$(BIN)/python -m auditwheel repair --wheel-dir dist build/wheel/*.whl

clean:
	rm -rf build dist $(VENV) .asv

# The ways in. The first two reuse the objects of `make build`.

# Installs the C++ library from the build $(1), then builds and runs tests/cpp with options $(2).
define consume
	rm -rf $(1)/prefix $(1)/consumer
	$(CMAKE) --install $(1) --component cpp --prefix $(CURDIR)/$(1)/prefix
	$(CMAKE) -S tests/cpp -B $(1)/consumer -DCMAKE_PREFIX_PATH=$(CURDIR)/$(1)/prefix $(2) \
		-DCMAKE_CXX_FLAGS='-O1 -Wall -Wextra -Werror' --no-warn-unused-cli \
		-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON -DCMAKE_DISABLE_FIND_PACKAGE_Python=ON
	$(CMAKE) --build $(1)/consumer
	$(CMAKE) -E env CTEST_OUTPUT_ON_FAILURE=1 $(CMAKE) --build $(1)/consumer --target test
endef

test-cpp: build
	$(call consume,$(BUILD))

test-wheel: wheel $(VENV)/group-test
	$(PYTEST) tests/installed/check_wheel.py

test-sources: $(VENV)/group-test $(VENV)/group-package
	$(PYTEST) tests/installed/check_sources.py

test-cibuildwheel: $(VENV)/group-cibuildwheel
	$(PYTEST) --noconftest tests/installed/check_cibuildwheel.py

# Slow checks, for Linux on x86-64.

slow: $(SLOW)

# Another build, with an environment of its own in the folder $(1).
apart = ISA=avx2 BUILD=build/$(1) VENV=$(CURDIR)/build/$(1)/venv

# Python is not instrumented, so the runtime must load first. Its own leaks would drown ours.
ASAN = LD_PRELOAD=$(shell clang++ -print-file-name=libclang_rt.asan-x86_64.so) \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16:malloc_context_size=2 \
	UBSAN_OPTIONS=print_stacktrace=1 PYTHONMALLOC=malloc PYTEST_ADDOPTS=--capture=sys

test-sanitizers:
	CXX=clang++ $(MAKE) test $(call apart,sanitize) TEST_ENV='$(ASAN)' \
		MORE_SETTINGS='-Ccmake.define.MEANMAP_SANITIZE=ON -Cinstall.strip=false'

test-clang:
	CXX=clang++ $(MAKE) test $(call apart,clang)

# Beside anndata, scikit-learn 1.6's own checks of estimators cannot be imported without this variable.
test-oldest:
	$(MAKE) test $(call apart,oldest) TEST_GROUP=oldest TEST_ENV=SCIPY_ARRAY_API=1

test-old-cpus: wheel $(VENV)/group-test
	$(PYTEST) tests/installed/check_old_cpus.py

PACKAGES = $(shell $(BIN)/python -m pip show cmeel-eigen | sed -n 's/^Location: //p')
toolchain = --toolchain $(CURDIR)/.ci/$(1).cmake

# Builds in build/$(1), by the toolchain $(2), with options $(3).
define cross
	$(CMAKE) -S . -B build/$(1) -G Ninja $(call toolchain,$(2)) -DCMAKE_PREFIX_PATH=$(PACKAGES) \
		-DMEANMAP_WERROR=$(WERROR) $(3)
	$(CMAKE) --build build/$(1) -- -k 0
endef

test-aarch64: $(VENV)/group-build
	$(call cross,aarch64,aarch64)
	$(call consume,build/aarch64,$(call toolchain,aarch64))

test-windows: export WINEPREFIX = $(CURDIR)/build/windows/wine
test-windows: $(VENV)/group-build
	$(call cross,windows,windows,-DMEANMAP_ISA=avx2)
	$(call consume,build/windows,$(call toolchain,windows))

test-macos: $(VENV)/group-build $(VENV)/group-macos
	$(call cross,macos-arm64,macos,-DARCH=arm64 -DMEANMAP_ISA=all -DSKBUILD=ON)
	$(call cross,macos-x86_64,macos,-DARCH=x86_64 -DMEANMAP_ISA=avx2 -DSKBUILD=ON)

test-huge: build $(VENV)/group-test
	$(PYTEST) tests/native/check_huge.py

# Environments.

$(VENV)/installed-$(ISA): $(CORE) $(VENV)/group-build
	$(BIN)/python -m pip install --verbose --editable . $(SETTINGS)
	rm -f $(VENV)/installed-* && touch $@

$(VENV)/group-%: pyproject.toml | $(VENV)/ready
	$(PIP) install --group $*
	touch $@

$(VENV)/group-oldest: pyproject.toml | $(VENV)/ready
	$(BIN)/python .ci/oldest.py > $(VENV)/oldest.txt
	$(PIP) install --group oldest --requirement $(VENV)/oldest.txt
	touch $@

# Peers whose requirements clash with ours.
build/%/ready: | $(VENV)/ready
	$(PYTHON) -m venv --without-pip build/$*
	$(PIP) --python build/$* install --group $*
	touch $@

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install 'pip>=25.1'
	touch $@
