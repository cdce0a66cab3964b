# `make test-ttnn` has Tenstorrent's own library judge exported programs and the legality rules, on mock cards.
# `make test-kernels` runs them on its real kernels, in Tenstorrent's simulator. It takes TTSIM_N150, TTSIM_P150 and SFPI.
# TTNN needs Python 3.12 and NumPy 1, so it gets an environment of its own.
#
#   CASES=DIR...     also checks each folder in DIR that has model.onnx, case.json and test_data_set_0
#   TTNN_FLAGS=...   goes to pytest; "-m long" runs every case on every card under every policy

TTNN_ENV ?= $(CACHE)/ttnn

.PHONY: test-ttnn test-kernels simulator-is-there

test-ttnn: all $(ENV)/.python-tools $(TTNN_ENV)/.ttnn
	$(NINJA) -C build judge_calls
	TTNN_ENV=$(TTNN_ENV) TESSEL_CASES="$(CASES)" $(ENV)/bin/pytest -q -n $(JOBS) tests/ttnn --ignore=tests/ttnn/test_kernels.py $(TTNN_FLAGS)

test-kernels: simulator-is-there
	$(MAKE) all $(ENV)/.python-tools $(TTNN_ENV)/.ttnn
	$(NINJA) -C build judge_calls
	TTNN_ENV=$(TTNN_ENV) TESSEL_CASES="$(CASES)" $(ENV)/bin/pytest -q -n $(JOBS) tests/ttnn/test_kernels.py $(TTNN_FLAGS)

# Without one of the two simulators, the other card is still tested.
simulator-is-there:
	@test \( -f "$(TTSIM_N150)" -o -f "$(TTSIM_P150)" \) -a -d "$(SFPI)/compiler" || { \
	  echo "make test-kernels needs two programs that Tenstorrent publishes on GitHub:"; \
	  echo "  TTSIM_N150=FILE TTSIM_P150=FILE   libttsim.so for Wormhole and for Blackhole, from tenstorrent/ttsim"; \
	  echo "  SFPI=DIR                          the kernel compiler, with compiler/ and include/, from tenstorrent/sfpi"; \
	  echo "docs/testing-on-kernels.md has the details."; false; } >&2

$(TTNN_ENV)/.ttnn: $(call outdated,$(TTNN_ENV)/.ttnn,tests/ttnn/environment.yml)
	$(CONDA) env create --yes --quiet --prefix $(TTNN_ENV) --file tests/ttnn/environment.yml
	cp tests/ttnn/environment.yml $@
