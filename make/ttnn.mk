# `make test-ttnn` has Tenstorrent's own library judge exported programs and the legality rules, on mock cards.
# TTNN needs Python 3.12 and NumPy 1, so it gets an environment of its own.
#
#   CASES=DIR...     also checks each folder in DIR that has model.onnx, case.json and test_data_set_0
#   TTNN_FLAGS=...   goes to pytest; "-m long" runs every case on every card under every policy

TTNN_ENV ?= $(CACHE)/ttnn

.PHONY: test-ttnn

test-ttnn: all $(ENV)/.python-tools $(TTNN_ENV)/.ttnn
	$(NINJA) -C build judge_calls
	TTNN_ENV=$(TTNN_ENV) TESSEL_CASES="$(CASES)" $(ENV)/bin/pytest -q -n $(JOBS) tests/ttnn $(TTNN_FLAGS)

$(TTNN_ENV)/.ttnn: $(call outdated,$(TTNN_ENV)/.ttnn,tests/ttnn/environment.yml)
	$(CONDA) env create --yes --quiet --prefix $(TTNN_ENV) --file tests/ttnn/environment.yml
	cp tests/ttnn/environment.yml $@
