# == The files of --inputs ==

from collections.abc import Mapping
from pathlib import Path


def file_number(path: Path, prefix: str) -> int | None:
    digits = path.stem.removeprefix(prefix)
    return int(digits) if path.stem.startswith(prefix) and digits.isdecimal() else None


def match_input_files(folder: Path, inputs: Mapping[str, int], bound: Mapping[str, int]) -> dict[str, Path]:
    """The file of each input, as `tessel run` finds it. The mappings give the inputs' positions in the model."""
    positions = {**inputs, **bound}
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in (".npy", ".pb") and not path.name.startswith(".") and not path.is_dir()
        if path.stem in positions or file_number(path, "output_") is None
    ]
    numbers = {path: number for path in files if (number := file_number(path, "input_")) is not None}
    if all(path.stem in positions for path in numbers):  # Keras calls its inputs input_1, input_2 and so on
        numbers = {}
    counted = positions if any(number >= len(inputs) for number in numbers.values()) else inputs
    by_number = dict(enumerate(sorted(counted, key=positions.__getitem__)))

    matched: dict[str, Path] = {}
    for path in files:
        name = by_number.get(numbers[path]) if path in numbers else path.stem
        if path.suffix.lower() != ".npy":
            raise ValueError(f"{path}: this script reads only .npy files")
        if name is None or name not in positions:
            raise ValueError(f"{path} matches none of the inputs {list(inputs)}; name it NAME.npy or input_N.npy")
        if matched.setdefault(name, path) != path:
            raise ValueError(f"{matched[name]} and {path} both hold the input {name!r}")
    for name, position in inputs.items():
        if name not in matched:
            raise ValueError(f"{folder} has no file for the input {name!r}, such as input_{position}.npy")
    return matched
