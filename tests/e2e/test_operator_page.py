"""docs/operators.md is current. `python tests/e2e/operator_page.py` writes it again."""

import re

import pytest
from operator_page import PAGE, UNSUPPORTED, page, support


def test_it_lists_the_ops_that_are_imported(tmp_path):
    imported, refused = PAGE.read_text().partition("\n## ")[2].split(UNSUPPORTED)
    listed = {op: part is imported for part in (imported, refused) for op in re.findall(r"`(.+?)`", part)}
    assert listed == support(tmp_path)


@pytest.mark.long
def test_it_says_where_each_op_runs(tmp_path):
    assert PAGE.read_text() == page(tmp_path)
