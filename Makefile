# A thin front to CMake and the test runners. The README describes each target.

BUILD ?= build
JOBS ?= $(shell nproc)
export STEPTAPE_BUILD = $(abspath $(BUILD))

PYTEST = "$$(tools/env test)/bin/pytest" --numprocesses $(JOBS) --dist loadgroup -q
FUZZ_SECONDS ?= 600
SANITIZED = steptape agent test-guest test-profiled test-trainer
FUZZ = python3 tests/fuzz/fuzzers.py --steptape $(BUILD)/bin/steptape
UNDER_ASAN = UBSAN_OPTIONS=halt_on_error=1 STEPTAPE_STRESSED=$(STEPTAPE_BUILD)/asan \
    STEPTAPE_READER=$(STEPTAPE_BUILD)/asan/bin/steptape
CTEST = ctest --output-on-failure --no-tests=error --parallel $(JOBS)

.PHONY: all demo test test-ci test-matrix test-all asan sanitize fuzz lint format wheel hardware-kit clean
.PHONY: bench bench-overhead bench-soak bench-import bench-views bench-ranks bench-report bench-modules
.PHONY: bench-samples cross test-arm manual-outputs

all:
	@tools/build $(BUILD)

demo: all
	@tools/demo $(BUILD)

test: all
	@tools/install-packages test
	cd $(BUILD) && $(CTEST)
	$(PYTEST) -m 'not full'

test-ci: test sanitize cross
	@tools/install-packages browser
	@tools/install-packages pprof
	$(PYTEST) -m 'full and not matrix and not arm'

# With the quick tests that sanitize leaves out, but for those that hardly read or mostly wait.
test-matrix: asan
	@tools/install-packages browser
	$(PYTEST) -m matrix
	$(UNDER_ASAN) $(PYTEST) -m 'not full and not sanitized' --ignore-glob '*test_simgpu*' \
	    $(addprefix --ignore tests/e2e/test_,cluster.py install.py manual.py structure.py)

# The product for aarch64. Nothing runs it, so it is not optimised.
cross:
	STEPTAPE_CROSS=aarch64 tools/build $(BUILD)/cross -DBUILD_TESTING=OFF -DSTEPTAPE_WERROR=ON \
	    -DCMAKE_BUILD_TYPE=None -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF

test-arm: all
	STEPTAPE_CROSS=aarch64 tools/build $(BUILD)/arm
	@tools/arm/kernel >/dev/null
	$(PYTEST) -m arm
	STEPTAPE_BUILD=$(STEPTAPE_BUILD)/arm STEPTAPE_COMPILER=aarch64-linux-gnu-gcc \
	    tools/arm/emulate user $(PYTEST) -m 'not full' tests/e2e/test_sharing.py

test-all: test-ci test-matrix test-arm

asan: all
	@tools/install-packages test
	tools/build $(BUILD)/asan -DSTEPTAPE_SANITIZE=address,undefined -- unit_tests fuzz sweep $(SANITIZED)

# ASan and UBSan for the unit tests, the fuzzers' seeds and the marked tests; TSan for the agent.
sanitize: export UBSAN_OPTIONS = halt_on_error=1
sanitize: asan
	cd $(BUILD)/asan && $(CTEST)
	$(FUZZ) --build $(BUILD)/asan
	$(UNDER_ASAN) $(PYTEST) -m 'sanitized and not full'
	tools/build $(BUILD)/tsan -DSTEPTAPE_SANITIZE=thread -- test_rings $(SANITIZED)
	setarch --addr-no-randomize $(BUILD)/tsan/bin/test_rings
	STEPTAPE_STRESSED=$(STEPTAPE_BUILD)/tsan setarch --addr-no-randomize $(PYTEST) tests/e2e/test_stress.py

fuzz: all
	@tools/install-packages fuzz
	CC=clang tools/build $(BUILD)/fuzz -DSTEPTAPE_SANITIZE=address,undefined,fuzzer-no-link \
	    '-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -gline-tables-only' -- fuzz sweep
	$(FUZZ) --build $(BUILD)/fuzz --seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS:%=--target %)

lint: all
	@tools/lint $(BUILD)

# Runs the console blocks of the README and the guide, and rewrites their outputs. Use a quiet machine.
manual-outputs: all
	python3 tools/manual_outputs.py --build $(BUILD) $(PAGES)

format:
	@tools/lint --fix

# Each runs, whether or not the one before missed a target.
bench: all
	@$(MAKE) --no-print-directory --keep-going --jobs=1 \
	    bench-overhead bench-soak bench-import bench-views bench-ranks bench-report bench-modules \
	    bench-samples

bench-overhead: all
	"$$(tools/env transformers)/bin/python" tests/bench/overhead.py --build $(BUILD)

bench-modules: all
	"$$(tools/env torch-cpu)/bin/python" tests/bench/modules.py --build $(BUILD)

bench-samples: all
	"$$(tools/env torch-cu13)/bin/python" tests/bench/samples.py --build $(BUILD) \
	    --py-spy "$$(tools/env python-tools)/bin/py-spy"

bench-soak: all
	python3 tests/bench/soak.py --build $(BUILD)

bench-import: all
	"$$(tools/env hta)/bin/python" tests/bench/import_speed.py --build $(BUILD)

bench-views: all
	"$$(tools/env tfprof)/bin/python" tests/bench/views_speed.py --build $(BUILD)

bench-ranks: all
	python3 tests/bench/many_ranks.py --build $(BUILD)

bench-report: all
	@tools/install-packages browser
	"$$(tools/env perfetto)/bin/python" tests/bench/report_speed.py --build $(BUILD)

wheel:
	@tools/wheel $(BUILD) x86_64
	@tools/wheel $(BUILD) aarch64

hardware-kit: all
	@tests/hardware/build-kit $(BUILD)

clean:
	rm -rf $(BUILD)
