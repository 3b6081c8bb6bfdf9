# A thin front for Meson. Each target installs the packages that it needs.
BUILD ?= build
MESON_OPTIONS ?=
FUZZ_SECONDS ?= 600

.PHONY: all install uninstall deb static image arm64 demo test test-quick test-thorough test-build lint format bench fuzz clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja:
	@tools/install-packages build
	meson setup $(BUILD) $(MESON_OPTIONS)

# Under /usr/local, or PREFIX. DESTDIR stages it.
install: all
	$(if $(PREFIX),meson configure $(BUILD) --prefix $(PREFIX))
	@meson install -C $(BUILD) --quiet
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig

uninstall:
	@ninja -C $(BUILD) uninstall

deb:
	@tools/install-packages build deb
	@tools/make-deb $(BUILD)/deb

static: $(BUILD)/static/build.ninja
	@ninja -C $(BUILD)/static hookline
	strip --strip-debug -o $(BUILD)/hookline-static $(BUILD)/static/hookline

$(BUILD)/static/build.ninja:
	@tools/install-packages build static
	meson setup $(BUILD)/static --prefer-static $(MESON_OPTIONS)

image: static
	@tools/make-image $(BUILD)/hookline-static $(BUILD)/hookline-image.tar

arm64:
	@tools/install-packages arm64
	@tools/build-arm64 $(BUILD)/arm64 $(MESON_OPTIONS)

demo: all
	@tools/install-packages demo
	@tools/demo $(BUILD)/hookline $(BUILD)/demo.html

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

fuzz: test-build
	@tools/install-packages fuzz
	@tools/fuzz $(BUILD) $(FUZZ_SECONDS) $(FUZZ)

clean:
	rm -rf $(BUILD)
