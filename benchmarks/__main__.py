"""Every benchmark in turn, as the tables of docs/benchmarks.md: python benchmarks [NAME ...]"""

import subprocess
import sys

from timing import HERE

HELPERS = ("__main__", "peer_study", "peers", "tables", "timing")
ALL = sorted(path.stem for path in HERE.glob("*.py") if path.stem not in HELPERS)

for name in sys.argv[1:] or ALL:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)
