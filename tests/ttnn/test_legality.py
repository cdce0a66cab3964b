"""TTNN launches whatever the legality rules allow, at the planned addresses and in the planned L1."""

import pytest
from exports import HERE, on_mock_card


@pytest.mark.parametrize(
    "flags",
    [
        "--draws=138",
        "--draws=69 --large",
        pytest.param("--draws=2760", marks=pytest.mark.long),
        pytest.param("--draws=2760 --large", marks=pytest.mark.long),
    ],
)
@pytest.mark.parametrize("card", ["n150", "p150"])
def test_ttnn_agrees_with_the_rules(card, flags):
    done = on_mock_card(card, HERE / "differential.py", card, *flags.split())
    assert done.returncode == 0, done.stdout + done.stderr
