# A thin front for Meson. Each target installs the packages that it needs.
BUILD ?= build
MESON_OPTIONS ?=

.PHONY: all demo test test-quick test-thorough test-build lint format bench clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja:
	@tools/install-packages build
	meson setup $(BUILD) $(MESON_OPTIONS)

demo: all
	@tools/install-packages demo
	@tools/demo $(BUILD)/hookline

test-build: $(BUILD)/build.ninja
	@tools/install-packages demo test
	@tools/install-node-packages
	@test -d $(BUILD)/tests || meson configure $(BUILD) -Dtests=true
	@ninja -C $(BUILD)

test: test-build
	@tools/run-tests $(BUILD) all

test-quick: test-build
	@tools/run-tests $(BUILD) quick

test-thorough: test-build
	@tools/install-packages thorough
	@tools/run-tests $(BUILD) thorough

lint: test-build
	@tools/install-packages lint
	@tools/lint $(BUILD)

format:
	@tools/install-packages lint
	@tools/install-node-packages
	@tools/lint --fix

bench: test-build
	@/usr/bin/python3 -B bench/run.py --build $(BUILD) $(BENCH)

clean:
	rm -rf $(BUILD)
