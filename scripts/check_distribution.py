"""Checks of an installed Voxseal, named as arguments. `scripts/check-install` runs them in its scratch environment."""

import sys
from importlib import import_module, metadata
from pathlib import Path

SOURCE = Path("source")
"""A fresh clone, which therefore holds only committed files."""
MAX_BYTES = 1_000_000_000


def size() -> None:
    """The whole environment, with its bytecode, is at most 1 GB and has no torch."""
    if any(metadata.distributions(name="torch")):
        sys.exit("the base install has torch")
    total = sum(path.lstat().st_size for path in Path(sys.prefix).rglob("*"))
    print(f"The base install is {total / 1e6:.0f} MB.")
    if total > MAX_BYTES:
        sys.exit(f"that is more than {MAX_BYTES / 1e6:.0f} MB")


def names() -> None:
    """Everything that becomes importable begins with `voxseal`, and no import hook is installed."""
    found = set()
    for file in metadata.files("voxseal") or ():
        if file.suffix == ".pth":
            for line in file.read_text().splitlines():
                if not Path(line).is_dir():
                    sys.exit(f"{file} has a line that is not a folder: {line}")
                found |= {entry.name for entry in Path(line).iterdir()}
        elif file.parts[0] != "..":  # That is the command, which is installed outside site-packages.
            found.add(file.parts[0])
    if "voxseal" not in found or not all(name.startswith("voxseal") for name in found):
        sys.exit(f"the top-level names are {sorted(found)}")


def files() -> None:
    """Each package has exactly the files of its source folder."""
    for parent in ("biometrics", "node", "src", "watermark"):
        for folder in (SOURCE / parent).iterdir():
            _require_same(folder.name, _listing(folder))
    solidity()


def solidity() -> None:
    """The Solidity sources are where the manual says, without the tests' mocks."""
    _require_same(
        "voxseal_contracts", {name for name in _listing(SOURCE / "contracts") if "mocks" not in name.parts}
    )


def _require_same(package: str, expected: set[Path]) -> None:
    [folder] = import_module(package).__path__
    if difference := expected ^ _listing(Path(folder)):
        sys.exit(f"{package} differs from its source in: {', '.join(sorted(map(str, difference)))}")


def _listing(folder: Path) -> set[Path]:
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }


if __name__ == "__main__":
    checks = {check.__name__: check for check in (size, names, files, solidity)}
    for name in sys.argv[1:]:
        checks[name]()
