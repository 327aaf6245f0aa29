"""Run experiments, and write their figures and findings to the gallery in docs/."""

import argparse
import sys
from collections.abc import Sequence

from experiments import NAMES, gallery
from experiments.running import ROOT
from lossopt.report.stand_ins import encodable


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(NAMES)}")
    names = parser.parse_args(arguments).names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"no experiment is called {unknown[0]!r}; choose from {', '.join(NAMES)}")
    for name in names:
        print(encodable(gallery.update(ROOT / "docs", name), sys.stdout.encoding), flush=True)


if __name__ == "__main__":
    main()
