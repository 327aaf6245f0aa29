"""Loading matplotlib, whatever backend the environment asks for."""

import contextlib
import os
import sys
import threading

_loading = threading.Lock()


def load_matplotlib() -> None:
    """Jupyter hands MPLBACKEND down to programs that lack that backend, and the import fails."""
    with _loading:
        if "matplotlib" in sys.modules or not (backend := os.environ.get("MPLBACKEND")):
            return
        del os.environ["MPLBACKEND"]
        try:
            import matplotlib
        finally:
            os.environ["MPLBACKEND"] = backend
        with contextlib.suppress(ValueError):  # the caller's own plots still get a usable one
            matplotlib.rcParams["backend"] = backend
