"""TTNN launches whatever the legality rules allow, at the planned addresses and in the planned L1."""

import pytest
from exports import HERE, on_mock_card


@pytest.mark.parametrize("draws", [130, pytest.param(2600, marks=pytest.mark.long)])
@pytest.mark.parametrize("card", ["n150", "p150"])
def test_ttnn_agrees_with_the_rules(card, draws):
    done = on_mock_card(card, HERE / "differential.py", card, f"--draws={draws}")
    assert done.returncode == 0, done.stdout + done.stderr
