# CMake does the building; this file gives its jobs short names.
.PHONY: build test lint demo lab soak gpu-check clean

PYTEST := /usr/bin/python3 -m pytest

build:
	@scripts/install-packages build
	@test -e build/build.ninja || cmake --preset default
	@cmake --build build --parallel "$$(nproc)"

test: build
	@scripts/install-packages lab test
	ctest --test-dir build --output-on-failure --no-tests=error --parallel "$$(nproc)"
	$(PYTEST) tests/bench tests/unit
	$(PYTEST) tests/e2e

lint: build
	@scripts/install-packages lint
	scripts/lint

demo: build
	@scripts/install-packages lab
	@deploy/lab/weft-lab demo

lab: build
	@scripts/install-packages lab
	@deploy/lab/weft-lab run

soak: build
	@scripts/install-packages lab test
	$(PYTEST) tests/e2e -m soak -s

gpu-check: build
	tests/gpu_check/pack

clean:
	rm -rf build build-dev
