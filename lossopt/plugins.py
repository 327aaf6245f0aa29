"""Users' own losses, loaded from a file or module that the command line names."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from lossopt.errors import InputError

LOADED: list[ModuleType] = []


def load(name: str) -> None:
    """Run the file or import the module. Each named Loss in it registers itself."""
    path = Path(name)
    if path.suffix != ".py":
        try:
            LOADED.append(importlib.import_module(name))
        except ModuleNotFoundError as error:
            raise InputError(f"--plugin {name}: {error}. A file's name must end in .py") from None
        return
    if not path.is_file():
        raise InputError(f"--plugin {name}: there is no such file")
    spec = importlib.util.spec_from_file_location(f"lossopt_plugin_{len(LOADED)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    LOADED.append(module)
