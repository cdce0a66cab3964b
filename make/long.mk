# The tests that take too long for `make test`. One tree with sanitizers serves the test suites and the three fuzzers.

CLANG ?= $(CACHE)/sanitizers
SANITIZED := build/sanitized
FUZZERS := importer ir_parser loader
FUZZ_SECONDS ?= 600
# LLVM is built without the type information that the checks `vptr` and `function` read.
SANITIZE := -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function \
  -fno-sanitize-recover=all

.PHONY: test-long test-sanitized fuzz $(FUZZERS:%=fuzz-%)

test-long: all $(ENV)/.python-tools
	$(NINJA) -C build unit_tests
	TESSEL_COMPILED_GRAPHS=1000 build/unit_tests --gtest_brief=1
	$(ENV)/bin/pytest -q -n $(JOBS) -m long
	$(MAKE) test-sanitized fuzz

# Protobuf's library does not mark its containers. A finding must not look like a refusal, whose status is 1.
test-sanitized $(FUZZERS:%=fuzz-%): export ASAN_OPTIONS := detect_container_overflow=0:allocator_may_return_null=1:exitcode=70
test-sanitized $(FUZZERS:%=fuzz-%): export UBSAN_OPTIONS := print_stacktrace=1:exitcode=70

test-sanitized: export TESSEL := $(CURDIR)/$(SANITIZED)/tessel
test-sanitized: $(SANITIZED)/build.ninja $(ENV)/.python-tools
	$(NINJA) -C $(SANITIZED) tessel unit_tests api_tests
	$(SANITIZED)/unit_tests --gtest_brief=1
	$(SANITIZED)/api_tests --gtest_brief=1
	$(ENV)/bin/lit -sv -j$(JOBS) tests/lit
	$(ENV)/bin/pytest -q -n $(JOBS) tests/e2e

fuzz: $(FUZZERS:%=fuzz-%)

# An input that fails is left in build/fuzz.
$(FUZZERS:%=fuzz-%): fuzz-%: $(SANITIZED)/build.ninja build/fuzz/.seeds
	$(NINJA) -C $(SANITIZED) fuzz_$*
	cd build/fuzz && OMP_NUM_THREADS=1 ../sanitized/fuzz_$* $* -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=60 \
	  -rss_limit_mb=4096 -artifact_prefix=$*- -print_funcs=0 -print_final_stats=1

build/fuzz/.seeds: | all $(ENV)/.python-tools
	PYTHONPATH=tests/e2e $(ENV)/bin/python tests/fuzz/seeds.py $(@D)
	touch $@

$(CLANG)/.libraries: $(call outdated,$(CLANG)/.libraries,tests/fuzz/environment.yml)
	$(CONDA) env create --yes --quiet --prefix $(CLANG) --file tests/fuzz/environment.yml
	cp tests/fuzz/environment.yml $@

$(SANITIZED)/build.ninja: $(ENV)/.libraries $(CLANG)/.libraries
	$(CONFIGURE) -B $(SANITIZED) -DCMAKE_C_COMPILER=$(CLANG)/bin/clang -DCMAKE_CXX_COMPILER=$(CLANG)/bin/clang++ \
	  -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS_SANITIZED="$(SANITIZE)"
	touch $@
