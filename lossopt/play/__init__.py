"""A window in which one drags points and watches each loss's line move."""

from matplotlib import pyplot
from matplotlib.backends import BackendFilter, backend_registry

from lossopt.errors import InputError
from lossopt.play.window import SIZE, Window

_NO_DISPLAY = (
    "play opens a window, and there is no display to open it on. Run it on a desktop or over "
    "ssh -X, with tkinter or PySide6 installed."
)


@pyplot.style.context("default")  # the window's colours are for a white background
def play() -> None:
    """Open the window, and return when it is closed."""
    try:
        figure = pyplot.figure("lossopt play", figsize=SIZE)
    except ImportError:
        raise InputError(_NO_DISPLAY) from None
    if pyplot.get_backend().lower() in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE):
        pyplot.close(figure)
        raise InputError(_NO_DISPLAY)
    _window = Window(figure)  # matplotlib holds its event handlers only weakly
    pyplot.show(block=True)
