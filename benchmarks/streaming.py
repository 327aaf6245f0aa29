"""Time and peak memory of a study on a folder of Parquet files, and on a tenth of it.

python benchmarks/streaming.py [MILLIONS OF ROWS]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import table
from timing import duration, header, row

import lossopt
from lossopt.design.streamed import StreamedRows


def study(folder):
    """Runs in its own process. Prints seconds, peak bytes, and how often each row was visited."""
    visits, visit = [], StreamedRows._each

    def counted(self, work, parts=None):
        visits.append(self.count if parts is None else sum(self.counts[part] for part in parts))
        return visit(self, work, parts)

    StreamedRows._each = counted
    start = time.perf_counter()
    settings = {"losses": ["mse", "mae"], "solver": "exact", "split": "holdout"}
    results = lossopt.compare(folder, "y", out=Path(folder, "out"), **settings)
    assert set(results.fits["status"]) == {"converged"}
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.perf_counter() - start, peak, sum(visits) / results.summary["rows"])


def main(millions=10):
    header("Rows × 20", "Time", "Peak memory", "Passes over the rows")
    for count in (millions // 10, millions):
        with tempfile.TemporaryDirectory() as folder:
            for part in range(2 * count):
                table(500_000, 20, seed=part).write_parquet(Path(folder, f"{part}.parquet"))
            code = f"import streaming; streaming.study({folder!r})"
            output = subprocess.check_output(
                [sys.executable, "-c", code], cwd=Path(__file__).parent
            )
        seconds, peak, passes = map(float, output.split())
        row(f"{count * 10**6:,}", duration(seconds), f"{peak / 1e9:.2f} GB", f"{passes:.0f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
