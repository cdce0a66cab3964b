# Creates the conda environment. A stamp holds a copy of the list that it was installed from, as a fresh clone's
# timestamps say nothing.

MICROMAMBA_URL ?= https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-$(PLATFORM)
PLATFORM = linux-$(subst x86_64,64,$(shell uname -m))
FOUND_CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
CONDA := $(or $(FOUND_CONDA),$(CACHE)/micromamba)

# $(call differs,STAMP,LIST) forces a rule to run unless STAMP is a copy of LIST.
differs = $(shell cmp -s $(1) $(2) || echo FORCE)
# The same for an environment, which then needs conda.
outdated = $(if $(call differs,$(1),$(2)),FORCE $(CONDA))

.PHONY: FORCE python-path

$(CACHE)/micromamba:
	mkdir -p $(CACHE)
	curl --fail --location --output $@.part $(MICROMAMBA_URL)
	chmod +x $@.part
	mv $@.part $@

$(ENV)/.libraries: $(call outdated,$(ENV)/.libraries,environment.yml)
	$(CONDA) env create --yes --quiet --prefix $(ENV) --file environment.yml
	cp environment.yml $@

$(ENV)/.python-tools: $(call differs,$(ENV)/.python-tools,tests/requirements.txt) $(ENV)/.libraries
	$(ENV)/bin/pip install --quiet --root-user-action=ignore -r tests/requirements.txt
	cp tests/requirements.txt $@

python-path: $(ENV)/.python-tools
	@echo $(ENV)/bin/python
