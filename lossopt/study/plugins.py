"""Users' own losses, loaded from a file or module that the command line names."""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType

from lossopt.errors import InputError

LOADED: list[ModuleType] = []


def load(name: str) -> None:
    """Each named Loss registers itself; each public function of two arguments goes by its name."""
    from lossopt.losses import registry  # brings NumPy, which a config error need not wait for

    LOADED.append(module := _module(name))
    for key, function in inspect.getmembers(module, inspect.isfunction):
        required = function.__code__.co_argcount - len(function.__defaults__ or ())
        is_own = function.__module__ == module.__name__ and not key.startswith("_")
        if is_own and required == 2 and key not in registry.NAMED:
            registry.add_function(key, function)


def _module(name: str) -> ModuleType:
    path = Path(name)
    if path.suffix != ".py":
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise InputError(f"--plugin {name}: {error}. A file's name must end in .py") from None
    if not path.is_file():
        raise InputError(f"--plugin {name}: there is no such file")
    spec = importlib.util.spec_from_file_location(f"lossopt_plugin_{len(LOADED)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
