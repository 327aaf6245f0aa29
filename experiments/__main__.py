"""Run experiments, and write their figures and findings as a gallery page."""

import argparse
import sys
from collections.abc import Sequence

from experiments import NAMES, gallery
from experiments.running import ROOT
from lossopt.report.stand_ins import encodable


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(NAMES)}")
    parser.add_argument(
        "--update-docs", action="store_true", help="write to docs/, and not to results/gallery/"
    )
    given = parser.parse_args(arguments)
    if unknown := [name for name in given.names if name not in NAMES]:
        parser.error(f"no experiment is called {unknown[0]!r}; choose from {', '.join(NAMES)}")
    folder = ROOT / "docs" if given.update_docs else ROOT / "results" / "gallery"
    for name in given.names or NAMES:
        print(encodable(gallery.update(folder, name), sys.stdout.encoding), end="\n\n", flush=True)
    print(f"Wrote {folder / 'gallery.md'}, with its figures in {folder / 'figures'}")


if __name__ == "__main__":
    main()
