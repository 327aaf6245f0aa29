"""Every benchmark in turn, as the tables of docs/benchmarks.md: python benchmarks [NAME ...]"""

import subprocess
import sys

from timing import HERE

ALL = "solvers starts features commands sweep losses reading streaming intervals real_tables forms play"

for name in sys.argv[1:] or ALL.split():
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)
