"""Shared by the benchmarks: timing, and tables in Markdown."""

import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent


def best_of(call, seconds=2.0, most=15):
    """The least time of several warm calls, and the result. A slow call is made only once."""
    times = []
    while len(times) < most and sum(times) < seconds:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        time.sleep(0.02)
    return min(times), result


def in_new_process(setup, statement, repeats=3):
    """The least time of `statement` as the first thing that a process does after `setup`."""
    code = f"import time\n{setup}\nstart = time.perf_counter()\n{statement}\n"
    code += "print(time.perf_counter() - start)"
    runs = (
        subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], cwd=HERE)
        for _ in range(repeats)
    )
    return min(float(output.split()[-1]) for output in runs)


def whole_process(arguments, repeats=3, **options):
    def run():
        subprocess.run(arguments, capture_output=True, **{"check": True} | options)

    return best_of(run, seconds=float("inf"), most=repeats)[0]


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
