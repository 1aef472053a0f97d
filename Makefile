# A thin front on CMake. docs/development.md describes the targets.

# Only the command line changes these, because conda's compilers export a BUILD of their own.
BUILD = build
JOBS = $(shell nproc)
CMAKE_FLAGS =
PYTEST_FLAGS =
VENV = $(BUILD)/venv

PYTHON ?= python3

export PYTHON
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all test-programs test test-cluster demo test-gpu bench lint clean

all:
	@bash scripts/dependencies.sh check build
	@test -f $(BUILD)/CMakeCache.txt -a -f $(BUILD)/cmake_install.cmake -a -z "$(CMAKE_FLAGS)" || \
		cmake -S . -B $(BUILD) -DTRANCHE_TESTS=OFF $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

test-programs:
	@bash scripts/dependencies.sh install build test
	cmake -S . -B $(BUILD) -DTRANCHE_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

test: test-programs
	@bash scripts/venv.sh $(VENV) scripts/requirements-test.txt
	(cd $(BUILD) && ctest --output-on-failure --no-tests=error); unit=$$?; \
		$(VENV)/bin/python -m pytest --timeout=300 --build-dir=$(BUILD) $(PYTEST_FLAGS) && exit $$unit

test-cluster: test-programs
	@bash scripts/dependencies.sh install cluster
	@bash scripts/venv.sh $(VENV) scripts/requirements-test.txt
	$(VENV)/bin/python -m pytest --timeout=300 --build-dir=$(BUILD) tests/cluster $(PYTEST_FLAGS)

demo:
	@bash scripts/dependencies.sh install build python
	@$(MAKE) all
	$(PYTHON) bench/demo.py --build-dir $(BUILD)

# The caller's Python, because that is where the frameworks are.
test-gpu:
	@$(PYTHON) scripts/require_gpu.py
	@$(MAKE) test-programs
	$(PYTHON) -m pytest --gpu --build-dir=$(BUILD) $(PYTEST_FLAGS)

bench: all
	$(PYTHON) bench/run.py --build-dir $(BUILD)

lint:
	@bash scripts/dependencies.sh install build test lint
	@bash scripts/venv.sh $(VENV) scripts/requirements-lint.txt
	@bash scripts/lint.sh $(BUILD)/lint $(VENV) $(JOBS)

clean:
	rm -rf $(BUILD)
