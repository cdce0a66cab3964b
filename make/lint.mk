# `make lint` checks the format of all code, and runs clang-tidy, ruff and mypy.

.PHONY: lint

lint: all $(ENV)/.python-tools
	git ls-files -co --exclude-standard '*.cpp' '*.h' | xargs $(ENV)/bin/clang-format --dry-run --Werror
	$(ENV)/bin/ruff format --check --quiet
	$(ENV)/bin/ruff check --quiet
	$(ENV)/bin/mypy
	$(ENV)/bin/python make/tidy.py build $(CACHE)/tidy $(JOBS)
