# The environments live outside the checkout, so that clones share them.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tessel
ENV := $(CACHE)/env
PREFIX ?= $(HOME)/.local
PACKAGE = tessel-$(lastword $(shell build/tessel --version))-linux-$(shell uname -m)
ARCHIVE ?= build/$(PACKAGE).tar.gz
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

export PATH := $(ENV)/bin:$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
export ORT_DISABLE_TELEMETRY := 1

CONFIGURE = $(ENV)/bin/cmake -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH=$(ENV) -DCMAKE_LINKER_TYPE=LLD \
  -DCMAKE_C_COMPILER=$(ENV)/bin/cc -DCMAKE_CXX_COMPILER=$(ENV)/bin/c++ -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
NINJA = $(ENV)/bin/ninja -j$(JOBS)

.PHONY: all demo test install package clean
.DELETE_ON_ERROR:

all: build/build.ninja
	$(NINJA) -C build tessel

demo: all
	build/tessel compile models/encoder.onnx --dim batch=2 --dim seq=128 --dump-ir build/demo/ir -o build/demo/encoder.tsl
	build/tessel inspect build/demo/encoder.tsl --html build/demo/encoder.html > /dev/null
	build/tessel verify models/encoder.onnx --dim batch=2 --dim seq=128

test: all $(ENV)/.python-tools
	$(NINJA) -C build unit_tests api_tests
	build/unit_tests --gtest_brief=1
	build/api_tests --gtest_brief=1
	$(ENV)/bin/lit -sv -j$(JOBS) tests/lit
	$(ENV)/bin/pytest -q -n $(JOBS) --dist loadgroup

install: all
	$(ENV)/bin/cmake --install build --strip --prefix "$(PREFIX)" > /dev/null

package: all
	rm -rf build/package
	$(MAKE) install PREFIX=build/package/$(PACKAGE)
	tar --create --auto-compress --file "$(ARCHIVE)" --directory build/package $(PACKAGE)
	rm -rf build/package

clean:
	rm -rf build

include make/environment.mk
include make/lint.mk
include make/ttnn.mk
include make/long.mk

build/build.ninja: $(ENV)/.libraries
	$(CONFIGURE) -B build
	touch $@
