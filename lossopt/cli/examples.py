"""The example configs and the tutorial notebook, copied to a folder of the user's."""

import os
import shlex
from pathlib import Path

from lossopt.errors import InputError, listing
from lossopt.support.atomic import staged

NOTEBOOK = "tutorial.ipynb"
_PACKAGE = Path(__file__).parents[1]


def write(folder: Path) -> None:
    """Add the examples that the folder lacks. If any is in the way of another file, add none."""
    ours = {folder / name: source.read_bytes() for name, source in _sources().items()}
    for parent in (folder, folder / "configs"):
        if os.path.lexists(parent) and not parent.is_dir():
            raise InputError(f"{parent} is not a folder; choose another place for the examples")
    missing = [path for path in ours if not os.path.lexists(path)]
    if changed := [
        str(path)
        for path, content in ours.items()
        if path not in missing and not (path.is_file() and path.read_bytes() == content)
    ]:
        raise InputError(
            f"nothing was written, because the examples would replace {listing(changed)}. "
            "Move what you want to keep, or choose another folder"
        )
    for path in missing:
        with staged(path) as draft:
            draft.write_bytes(ours[path])


def next_steps(folder: Path) -> list[str]:
    return [
        f"The examples are in {folder}. Each config starts with the question that it answers. Try:",
        f"  cd {shlex.quote(str(folder))}",
        "  lossopt run configs/quickstart.yaml",
        "  lossopt run configs/paper.yaml --plugin configs/fair_loss.py",
        f"  jupyter lab {NOTEBOOK}",
    ]


def _sources() -> dict[str, Path]:
    """A wheel has them inside the package, and a clone beside it."""
    configs, notebook = _PACKAGE / "examples" / "configs", _PACKAGE / "examples" / NOTEBOOK
    if not notebook.exists():
        configs, notebook = _PACKAGE.parent / "configs", _PACKAGE.parent / "experiments" / NOTEBOOK
    files = sorted([*configs.glob("*.yaml"), *configs.glob("*.py")])
    return {NOTEBOOK: notebook} | {f"configs/{each.name}": each for each in files}
