PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
COMPILE := $(BIN)/python -m buildsupport.compiler
# Builds from an unpacked sdist share the cache too.
export MRTOOLS_BUILD_CACHE ?= $(CURDIR)/build/kernels
# The tests that exercise the kernels: directly, against the models, and by fuzzing.
KERNEL_TESTS := $(wildcard $(addprefix tests/,kernels columns shuffle aggregates formats operators fuzz))

.PHONY: demo kernels test test-checked test-sanitized lint fuzz chaos test-install test-cluster bench dist clean

demo: kernels
	bin/mr-run -m 'mr-map --lower --regex "[A-Za-z]{4,}"' -r 'mr-reduce --top 10' README.md docs/*.md

# Compiles only the modules whose source or flags have changed.
kernels: $(VENV)/.has-base
	$(COMPILE)

test: kernels $(VENV)/.has-dev
	$(BIN)/pytest -q -n auto

test-checked: COMPILE_FLAGS := --checked
test-sanitized: COMPILE_FLAGS := --sanitize
# Python is not linked with the sanitizer, whose runtime needs libstdc++ to intercept pyarrow's exceptions.
test-sanitized: TEST_ENV = PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)"
test-checked test-sanitized: test-%: $(VENV)/.has-dev
	rm -rf build/$*
	mkdir -p build/$*
	cp -Rp mrtools build/$*/
	$(COMPILE) $(COMPILE_FLAGS) build/$*/mrtools/kernels
	$(TEST_ENV) PYTHONPATH='$(CURDIR)/build/$*' \
		$(BIN)/pytest -q -n auto -o 'pythonpath=build/$* .' -k 'not uncompiled and not peak_memory' $(KERNEL_TESTS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	mandoc -T lint -W warning man/man*/*

# CPU-seconds for each parser, first on the kernels' sources and then on a bounds-checked build.
FUZZ_SECONDS ?= 15
fuzz: kernels $(VENV)/.has-dev
	$(BIN)/python -m tests.fuzz --seconds $(FUZZ_SECONDS)
	rm -rf build/checked
	mkdir -p build/checked
	cp -Rp mrtools build/checked/
	$(COMPILE) --checked build/checked/mrtools/kernels
	PYTHONPATH='$(CURDIR)/build/checked:$(CURDIR)' $(BIN)/python -P -m tests.fuzz --compiled --seconds $(FUZZ_SECONDS)

ROUNDS ?= 200
chaos: kernels $(VENV)/.has-dev
	$(BIN)/python -m tests.chaos --rounds $(ROUNDS)

test-install: $(VENV)/.has-dev
	$(BIN)/pytest -q -o addopts=--import-mode=importlib tests/test_install.py

test-cluster: kernels $(VENV)/.has-cluster
	$(BIN)/pytest -q -o addopts=--import-mode=importlib tests/cluster

bench: kernels $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

# Builds the sdist, and from it the wheel.
dist: $(VENV)/.has-base
	$(BIN)/pip install -q build
	$(BIN)/python -m build

clean:
	rm -rf $(VENV) build dist mrtools/kernels/*.so

# The kernels are compiled before pip runs the build hook, so that a missing compiler is not buried in pip's output.
$(VENV)/.has-base: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --upgrade cython
	$(COMPILE)
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q mrtools
	touch $@

$(VENV)/.has-%: $(VENV)/.has-base
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
