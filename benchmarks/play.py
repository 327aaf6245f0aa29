"""One step of a drag at 200 points in `lossopt play`: four fits, their metrics and the redraw."""

import time

import numpy as np
from matplotlib import pyplot
from matplotlib.backend_bases import MouseEvent
from timing import duration, header, row

from lossopt.play.window import SIZE, Window

random = np.random.default_rng(1)
x = random.uniform(1, 20, 200)
window = Window(pyplot.figure(figsize=SIZE))
window.show(np.column_stack([x, 10 + x / 2 + random.standard_t(3, 200)]))
window.canvas.draw()
times = []
for step, point in enumerate(np.linspace(window.points[0], (18, 3), 101)):
    name = "motion_notify_event" if step else "button_press_event"
    event = MouseEvent(name, window.canvas, *window.axes.transData.transform(point), 1)
    start = time.perf_counter()
    window.canvas.callbacks.process(name, event)
    times.append(time.perf_counter() - start)
header("Backend", "Median", "95th percentile", "Slowest")
row(pyplot.get_backend(), *map(duration, np.percentile(times, [50, 95, 100])))
