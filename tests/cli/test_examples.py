"""`lossopt examples` fills a folder whose files run there, and harms nothing that it finds."""

import re
from pathlib import Path

import pytest

import lossopt
from lossopt.losses.base import NAMED
from lossopt.study import plugins
from lossopt.study.config import loading

ROOT = Path(__file__).parents[2]


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_folder_gets_every_config_and_the_notebook_however_often_it_is_asked(command):
    for _ in range(2):
        status, said, _ = command("examples", "my examples")
        assert status == 0
        assert "cd 'my examples'\n  lossopt run configs/quickstart.yaml" in said
        assert contents("my examples/configs") == contents(ROOT / "configs")
        notebook = (ROOT / "experiments" / "tutorial.ipynb").read_bytes()
        assert Path("my examples/tutorial.ipynb").read_bytes() == notebook


@pytest.mark.parametrize("theirs", ["configs/unconverged.yaml", "configs", "configs/kink.yaml/a"])
def test_a_file_in_the_way_is_named_and_nothing_is_written(command, theirs):
    Path(theirs).parent.mkdir(parents=True, exist_ok=True)
    Path(theirs).write_text("mine")
    status, _, error = command("examples", ".")
    assert status == 2
    assert theirs.removesuffix("/a") in error
    assert contents(".") == {theirs: b"mine"}


@pytest.fixture
def paper(command, monkeypatch):
    """Runs the line that paper.yaml gives, in a folder of examples."""
    monkeypatch.setattr(plugins, "LOADED", [])
    command("examples", ".")
    line = Path("configs/paper.yaml").read_text("utf-8").splitlines()[1]
    yield lambda *more: command(*line.partition("lossopt ")[2].split(), *more)
    NAMED.pop("fair", None)


@pytest.mark.usefixtures("no_figures")
def test_one_config_gives_the_papers_grid_and_its_saved_config_repeats_it(paper):
    shorter = "seed=[0,1]", "data.dataset=[engel,galton]", "solver.name=[sgd]", "split.kind=holdout"
    assert paper("--set", *shorter, "split.train_rows=[25,50]")[0] == 0
    results = lossopt.Results.load("results/paper")
    assert len(results.summary["studies"]) == 8
    assert set(results.fits["status"]) == {"converged"}
    assert lossopt.run("results/paper/config.yaml").scores.equals(results.scores)

    [lines] = re.findall(r"(?ms)^```py\n(.*?)^```", (ROOT / "docs" / "grids.md").read_text("utf-8"))
    exec(lines, {})
    assert len(lines.splitlines()) <= 5
    assert Path("sizes.pdf").read_bytes().startswith(b"%PDF")
    assert f"{results.score('ols', dataset='galton'):.2f}"[:3] in Path("scores.tex").read_text()

    whole = loading.load("configs/paper.yaml")
    assert (len(whole.seeds), len(whole.tables), len(whole.sizes)) == (5, 3, 3)
