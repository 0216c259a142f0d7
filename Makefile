# CMake does the building; this file gives its jobs short names.
.PHONY: build test lint demo lab bench soak asan tsan fuzz gpu-check package deploy-check clean

PYTEST := /usr/bin/python3 -m pytest

build:
	@scripts/install-packages build
	@test -e build/build.ninja || cmake --preset default
	@cmake --build build --parallel "$$(nproc)"

test: build
	@scripts/install-packages lab test
	ctest --test-dir build --output-on-failure --no-tests=error --parallel "$$(nproc)"
	$(PYTEST) tests/bench tests/unit
	$(PYTEST) tests/deploy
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

bench: build
	@scripts/install-packages lab
	build/bench/pattern_speed
	bench/sweep_speed.py
	bench/link_speed.py
	bench/verdict_speed.py
	bench/hold_speed.py
	bench/read_speed.py
	build/bench/diagnosis_scale
	bench/controller_scale.py

soak: build
	@scripts/install-packages lab test
	$(PYTEST) tests/e2e -m soak -s

asan tsan: build
	@scripts/install-packages lab test
	tests/sanitizers/run $@

FUZZ_SECONDS := 300
fuzz:
	@scripts/install-packages build fuzz
	cmake --preset fuzz
	cmake --build build-fuzz --target weft-fuzz
	printf '%s\n' hosts topology nccl-log results values settings | xargs -P "$$(nproc)" -I {} \
	  build-fuzz/bin/weft-fuzz {} build-fuzz/corpus/{} -max_total_time=$(FUZZ_SECONDS) \
	  -rss_limit_mb=2048 -timeout=120 -artifact_prefix=build-fuzz/{}- -verbosity=0 -print_funcs=0 \
	  -print_final_stats=1

gpu-check: build
	tests/gpu_check/pack

package: build
	@scripts/install-packages package
	cmake --build build --target package

# As root, with micromamba and npm.
deploy-check: build build-tools/kubernetes build-tools/grafana
	@scripts/install-packages lab test package deploy-check
	$(PYTEST) -m slow tests/e2e/test_slurm.py tests/e2e/test_kubernetes.py
	$(PYTEST) -m slow tests/deploy

build-tools/kubernetes:
	micromamba create --yes --prefix $(CURDIR)/$@ --channel conda-forge \
	  kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm etcd

build-tools/grafana:
	npm install --prefix $@ --save-exact @grafana/grafana-foundation-sdk@0.0.21 typescript@5

clean:
	rm -rf build build-*/
