# A thin front to CMake and the test runners. The README describes each target.

BUILD ?= build
JOBS ?= $(shell nproc)
export STEPTAPE_BUILD = $(abspath $(BUILD))

PYTEST = "$$(tools/env test)/bin/pytest" --numprocesses $(JOBS) --dist loadgroup -q
CTEST = ctest --output-on-failure --no-tests=error --parallel $(JOBS)

.PHONY: all demo test test-all sanitize lint format bench hardware-kit clean

all:
	@tools/build $(BUILD)

demo: all
	@tools/demo $(BUILD)

test: all
	cd $(BUILD) && $(CTEST)
	$(PYTEST) -m 'not full'

test-all: test sanitize
	@tools/install-packages browser
	$(PYTEST) -m full

# The unit tests under both; with ASan also the CLI, on everything that the quick suite gives it.
sanitize: all
	tools/build $(BUILD)/asan -DSTEPTAPE_SANITIZE=address,undefined -- unit_tests steptape
	cd $(BUILD)/asan && $(CTEST)
	STEPTAPE_READER=$(STEPTAPE_BUILD)/asan/bin/steptape $(PYTEST) -m 'not full' --ignore-glob '*test_simgpu*'
	tools/build $(BUILD)/tsan -DSTEPTAPE_SANITIZE=thread -- test_rings
	setarch --addr-no-randomize $(BUILD)/tsan/bin/test_rings

lint: all
	@tools/lint $(BUILD)

format:
	@tools/lint --fix

bench: all
	"$$(tools/env hta)/bin/python" tests/bench/import_speed.py --build $(BUILD)

hardware-kit: all
	@tests/hardware/build-kit $(BUILD)

clean:
	rm -rf $(BUILD)
