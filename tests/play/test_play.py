import matplotlib
import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from lossopt import InputError
from lossopt.play import play
from lossopt.play.window import SIZE, Window


@pytest.fixture
def window():
    return Window(FigureCanvasAgg(Figure(SIZE)).figure)


def drag(axes, start, end=None, button=1):
    canvas, end = axes.figure.canvas, end or start
    for kind, at in (("button_press", start), ("motion_notify", end), ("button_release", end)):
        event = MouseEvent(f"{kind}_event", canvas, *axes.transData.transform(at), button)
        canvas.callbacks.process(event.name, event)


def test_presets_give_anscombes_lines(window):
    assert window.lines["MAE"].fit.beta == pytest.approx([4.01, 0.345])
    drag(window.buttons["Anscombe 4"].ax, (0.5, 0.5))
    assert set(window.points[:, 0]) == {8, 19}
    assert window.lines["OLS"].fit.beta == pytest.approx([3, 0.5], abs=3e-3)


def test_points_are_added_dragged_and_removed(window):
    drag(window.axes, (2, 10))
    drag(window.axes, (2, 10), (3, 1))
    assert window.points[11:] == pytest.approx(np.array([[3, 1]]), abs=0.05)
    assert window.lines["OLS"].fit.beta == pytest.approx(np.polyfit(*window.points.T, 1)[::-1])
    drag(window.axes, (3, 1), button=3)
    assert len(window.points) == 11


def test_a_drag_paints_what_a_full_redraw_would(window):
    before = np.array(window.canvas.buffer_rgba())
    drag(window.axes, (13, 12.74), (5, 12))
    blitted = np.array(window.canvas.buffer_rgba())
    window.canvas.draw()
    assert (blitted != before).any()
    np.testing.assert_array_equal(blitted, window.canvas.buffer_rgba())


@pytest.mark.parametrize(
    ("points", "lines"),
    [([], 0), ([1, 1], 0), ([1, 1] * 3, 0), ([1, 0, 2, 0], 3), ([1, 0, 2, 3, 3, 4], 4)],
)
def test_degenerate_points_are_explained(window, points, lines):
    window.show(np.reshape(points, (-1, 2)))
    assert len(window.lines) == lines
    assert window.note.get_text()
    drag(window.axes, (0.5, 0.1))
    assert len(window.points) == len(points) // 2 + 1


def test_no_display_is_an_input_error():
    matplotlib.use("agg")
    with pytest.raises(InputError, match="no display"):
        play()
