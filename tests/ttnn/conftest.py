"""Importing `exports` lets these tests use the harness and the generated models of tests/e2e."""

import exports  # noqa: F401
