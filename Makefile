# A thin front on CMake. docs/development.md describes the targets.

# Only the command line changes these, because conda's compilers export a BUILD of their own.
BUILD = build
JOBS = $(shell nproc)
CMAKE_FLAGS =
PYTEST_FLAGS =
FUZZ_SECONDS = 0
FUZZ_TARGETS =
VENV = $(BUILD)/venv
DIST = $(BUILD)/dist

PREFIX ?= /usr/local
# Not every shell expands a ~ after the =.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))

PYTHON ?= python3

export PYTHON
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all test-programs test test-cluster demo test-gpu bench fuzz lint clean
.PHONY: install uninstall packages tarball deb wheel test-package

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
	@bash scripts/fetch_kubernetes.sh $(BUILD)/kubernetes
	@bash scripts/venv.sh $(VENV) scripts/requirements-test.txt
	$(VENV)/bin/python -m pytest --timeout=300 --build-dir=$(BUILD) tests/cluster $(PYTEST_FLAGS)

test-package: test-programs
	@bash scripts/dependencies.sh install package
	@bash scripts/venv.sh $(VENV) scripts/requirements-test.txt
	$(VENV)/bin/python -m pytest --timeout=900 --build-dir=$(BUILD) tests/package $(PYTEST_FLAGS)

# $(call build_installed,FLAGS) leaves a build's choice of tests alone. An earlier `sudo make install`
# leaves a manifest that nobody else can write.
define build_installed
	@bash scripts/dependencies.sh check build python
	@rm -f $(BUILD)/install_manifest.txt
	cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-DTRANCHE_TESTS=OFF) $(1)
	cmake --build $(BUILD) --parallel $(JOBS) --target installed
endef
INSTALL_FLAGS = -DOLD_GLIBC_SYSROOT=$(abspath $(OLD_GLIBC_SYSROOT)) $(CMAKE_FLAGS)
FOR_OTHERS = -DTRANCHE_DISTRIBUTE=ON $(INSTALL_FLAGS)

install:
	$(call build_installed,-DTRANCHE_DISTRIBUTE=OFF $(INSTALL_FLAGS))
	umask 022 && DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"

uninstall:
	@bash packaging/uninstall.sh "$(PREFIX)" "$(DESTDIR)"

packages: tarball deb wheel

tarball deb:
	$(call build_installed,$(FOR_OTHERS))
	umask 022 && cpack --config $(BUILD)/CPackConfig.cmake -B $(abspath $(DIST)) \
		-G $(if $(filter deb,$@),DEB,TGZ)
	@rm -rf $(DIST)/_CPack_Packages

wheel:
	@bash scripts/dependencies.sh check build venv
	@bash scripts/venv.sh $(VENV) scripts/requirements-package.txt
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) bash packaging/wheel.sh $(VENV) $(BUILD)/wheel $(DIST) $(FOR_OTHERS)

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

fuzz:
	@bash scripts/dependencies.sh install build fuzz
	@bash scripts/fuzz.sh $(BUILD)/fuzz $(JOBS) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint:
	@bash scripts/dependencies.sh install build test lint
	@bash scripts/venv.sh $(VENV) scripts/requirements-lint.txt
	@bash scripts/lint.sh $(BUILD)/lint $(VENV) $(JOBS)

clean:
	rm -rf $(BUILD)
