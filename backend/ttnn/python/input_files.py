# == The files of --inputs ==

from collections.abc import Mapping
from pathlib import Path


def file_number(path: Path, prefix: str) -> int | None:
    digits = path.stem.removeprefix(prefix)
    return int(digits) if path.stem.startswith(prefix) and digits.isdecimal() else None


def match_numbered_files(
    files: list[Path], inputs: Mapping[str, int], positions: Mapping[str, int]
) -> dict[Path, str | None]:
    """`input_N` may be a name, as in Keras, or a position, which a user may have counted without the bound inputs."""
    numbers = {path: number for path in files if (number := file_number(path, "input_")) is not None}
    free = positions.keys() - {path.stem for path in files if path not in numbers}

    def counting(names: Mapping[str, int]) -> dict[Path, str | None]:
        by_number = dict(enumerate(sorted(names, key=positions.__getitem__)))
        return {path: by_number.get(number) for path, number in numbers.items()}

    by_name: dict[Path, str | None] = {path: path.stem for path in numbers}
    readings = [by_name, counting(positions), counting(inputs)]
    possible = [reading for reading in readings if all(name in free for name in reading.values())]
    chosen = by_name if by_name in possible else counting(positions)
    for path, name in chosen.items():
        for other in (reading[path] for reading in possible if reading[path] != name):
            raise ValueError(
                f"{path} is ambiguous: it is for {name!r} by its name, but for {other!r} by its position; "
                "pass the inputs to forward() instead"
                if chosen is by_name
                else f"{path} is ambiguous: it is for {name!r} if the inputs that --bind fixed are counted, "
                f"and for {other!r} if not; name it after its input"
            )
    return chosen


def match_input_files(folder: Path, inputs: Mapping[str, int], bound: Mapping[str, int]) -> dict[str, Path]:
    """The file of each input, as `tessel run` finds it. The mappings give the inputs' positions in the model."""
    positions = {**inputs, **bound}
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in (".npy", ".pb") and not path.name.startswith(".") and not path.is_dir()
        if path.stem in positions or file_number(path, "output_") is None
    ]
    numbered = match_numbered_files(files, inputs, positions)

    matched: dict[str, Path] = {}
    for path in files:
        name = numbered.get(path, path.stem)
        if path.suffix.lower() != ".npy":
            raise ValueError(f"{path}: this script reads only .npy files")
        if name not in positions and path.stem.isdecimal():
            raise ValueError(f"{path} matches no input; if --dump-tensors wrote it, move those files out of the folder")
        if name is None or name not in positions:
            raise ValueError(f"{path} matches none of the inputs {list(inputs)}; name it NAME.npy or input_N.npy")
        if matched.setdefault(name, path) != path:
            raise ValueError(f"{matched[name]} and {path} both hold the input {name!r}")
    for name, position in inputs.items():
        if name not in matched:
            raise ValueError(f"{folder} has no .npy file for the input {name!r}, such as input_{position}.npy")
    return matched
