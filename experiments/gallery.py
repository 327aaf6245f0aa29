"""The gallery page: one section and one figure for each experiment."""

import os
import re
import textwrap
from pathlib import Path
from typing import Any

from experiments import NAMES, drawing, load
from experiments.running import ROOT, config_path
from lossopt.report.canvas import styled

OPENING = """\
# Gallery

How and why the loss you train with and the metric you are judged on diverge. New to the subject?
Start with the [tutorial notebook](../experiments/tutorial.ipynb).

```sh
lossopt run configs/kink.yaml          # one experiment's study, with its full report
python -m experiments kink             # its finding and figure, written to results/gallery/
python -m experiments --update-docs    # every experiment, written to this page
```

`lossopt examples DIR` puts the configs and the notebook in a folder. The other two commands need a
clone of the repository. The last one writes this page, numbers included, so edit the scripts and
not the page. [NOTICE](../lossopt/data/sets/NOTICE) credits the data.

Lines mean what they mean in a report. A solid line is a model's predictions or its score on
held-out rows, and a dotted line is its score on training rows. The dashed black line is OLS. A grey
line of dashes and dots is where two things are equal.

## Play

`lossopt play` opens a window where you add, drag and remove points, and watch each loss's line and
its metrics move. Anscombe's four sets are presets.

![The window of lossopt play](../docs/figures/play.png)
"""


def update(folder: Path, name: str) -> str:
    """Run one experiment, and replace its figure and its section. Returns the section."""
    return write(folder, name, load(name).measure())


def write(folder: Path, name: str, measured: Any) -> str:
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    with styled():
        (folder / "figures" / f"{name}.png").write_bytes(drawing.png(load(name).draw(measured)))
    page = folder / "gallery.md"
    old = page.read_text("utf-8") if page.exists() else ""
    sections = {part.partition("\n")[0]: part.strip() for part in re.split("(?m)^(?=## )", old)}
    section = _section(name, measured)
    sections[_heading(name)] = _linked_from(folder, section)
    kept = [sections[heading] for heading in map(_heading, NAMES) if heading in sections]
    page.write_text(
        _linked_from(folder, OPENING) + "".join(f"\n{part}\n" for part in kept), "utf-8"
    )
    return section


def _linked_from(folder: Path, text: str) -> str:
    """Links into the repository are written as seen from docs/."""
    return text.replace("](../", f"]({Path(os.path.relpath(ROOT, folder)).as_posix()}/")


def _title(name: str) -> str:
    return (load(name).__doc__ or name).splitlines()[0].rstrip(".")


def _heading(name: str) -> str:
    return f"## {_title(name)}"


def _section(name: str, measured: Any) -> str:
    experiment = load(name)
    question = config_path(name).read_text("utf-8").splitlines()[0].removeprefix("# ")
    paragraphs = experiment.finding(measured).split("\n\n")
    parts = [
        _heading(name),
        f"*{question}*",
        *(textwrap.fill(each, 100, break_on_hyphens=False) for each in paragraphs),
        f"![{_title(name)}](figures/{name}.png)",
        *([experiment.table(measured)] if hasattr(experiment, "table") else []),
        f"[Config](../configs/{name}.yaml), [script](../experiments/{name}.py)",
    ]
    return "\n\n".join(parts)
