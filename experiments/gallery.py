"""The gallery page: one section and one figure for each experiment."""

import re
import textwrap
from pathlib import Path
from typing import Any

from experiments import NAMES, drawing, load
from experiments.running import config_path
from lossopt.report.canvas import styled

OPENING = """\
# Gallery

How and why the loss you train with and the metric you are judged on diverge. New to the subject?
Start with the [tutorial notebook](../experiments/tutorial.ipynb).

```sh
lossopt run configs/kink.yaml    # one experiment's study, with its full report
python -m experiments kink       # its finding and figure on this page
python -m experiments            # the whole page
```

Run these in a clone of the repository. The last one writes this page, numbers included, so edit
the scripts and not the page. [NOTICE](../lossopt/data/sets/NOTICE) credits the data.

## Play

`lossopt play` opens a window where you add, drag and remove points, and watch each loss's line and
its metrics move. Anscombe's four sets are presets.

![The window of lossopt play](figures/play.png)
"""


def update(docs: Path, name: str) -> str:
    """Run one experiment, and replace its figure and its section. Returns the section."""
    return write(docs, name, load(name).measure())


def write(docs: Path, name: str, measured: Any) -> str:
    (docs / "figures").mkdir(parents=True, exist_ok=True)
    with styled():
        (docs / "figures" / f"{name}.png").write_bytes(drawing.png(load(name).draw(measured)))
    page = docs / "gallery.md"
    old = page.read_text("utf-8") if page.exists() else ""
    sections = {part.partition("\n")[0]: part.strip() for part in re.split("(?m)^(?=## )", old)}
    sections[_heading(name)] = section = _section(name, measured)
    kept = [sections[heading] for heading in map(_heading, NAMES) if heading in sections]
    page.write_text(OPENING + "".join(f"\n{part}\n" for part in kept), "utf-8")
    return section


def _title(name: str) -> str:
    return (load(name).__doc__ or name).splitlines()[0].rstrip(".")


def _heading(name: str) -> str:
    return f"## {_title(name)}"


def _section(name: str, measured: Any) -> str:
    experiment = load(name)
    question = config_path(name).read_text("utf-8").splitlines()[0].removeprefix("# ")
    parts = [
        _heading(name),
        f"*{question}*",
        textwrap.fill(experiment.finding(measured), 100, break_on_hyphens=False),
        f"![{_title(name)}](figures/{name}.png)",
        *([experiment.table(measured)] if hasattr(experiment, "table") else []),
        f"[Config](../configs/{name}.yaml), [script](../experiments/{name}.py)",
    ]
    return "\n\n".join(parts)
