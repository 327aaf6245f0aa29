import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import lossopt

PLUGIN = """
from lossopt import losses

class Quartic(losses.Loss):
    name = "quartic"
    convex = True
    unit: float = 10.0

    def per_row(self, predictions, targets):
        return ((predictions - targets) / self.unit) ** 4
"""


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_the_quickstart_runs_and_its_report_can_be_drawn_again(command, pytestconfig):
    status, out, _ = command("run", pytestconfig.rootpath / "configs" / "quickstart.yaml")
    assert status == 0
    assert out.startswith("Train with mape")
    assert pl.read_csv("results/quickstart/fits.csv")["gap"].max() <= 1e-6
    page = Path("results/quickstart/report.html")
    before = page.read_bytes()
    page.unlink()
    assert command("report", "results/quickstart")[:2] == (0, out)
    assert page.read_bytes() == before


@pytest.mark.usefixtures("no_figures")
def test_flags_reach_the_study_and_a_second_run_gets_its_own_folder(command, shop):
    shop.write_csv("shop.csv")
    Path("results/shop").mkdir(parents=True)
    Path("results/shop/summary.json").write_text("earlier")
    flags = "--target SALES --metric mape --ignore size --time week --gap 5 --weight visits"
    more = "--categorical store --losses mae --zero-targets 0.5 --solver exact --set split.folds=3"
    assert command("compare", "shop.csv", *flags.split(), *more.split())[0] == 0
    found = summary("results/shop-2")
    assert found["features"] == {"price": "number", "kind": "category", "store": "category"}
    assert found["split"] == {"kind": "time", "folds": 3, "resampled": "time"}
    assert (found["metric"], set(found["ranking"])) == ("mape", {"mae", "ols", "constant"})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("compare shop.csv --target sale", "did you mean 'sales'"),
        ("compare shop.csv --target sales --metric mpae", "did you mean 'mape'"),
        ("compare shop.csv --target visits --metric mape", "targets are zero"),
        ("compare shop.csv --target kind", "kind"),
        ("compare shop.csv --target sales --out shop.csv", "is a file"),
        ("compare shop.csv --target sales --plugin none.py", "no such file"),
        ("compare shop.csv --target sales --set steps", "KEY=VALUE"),
        ("compare absent.csv --target sales", "absent.csv"),
        ("run absent.yaml", "absent.yaml"),
        ("report .", "summary.json"),
        ("predict shop.csv shop.csv", "not a lossopt model"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(command, shop, arguments, expected):
    shop.write_csv("shop.csv")
    status, out, errors = command(*arguments.split())
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert expected in errors
    assert [path.name for path in Path().iterdir()] == ["shop.csv"]


def test_list_names_everything(command):
    words = command("list")[1].replace(",", " ").split()
    assert {*lossopt.losses.names(), "wape", "lbfgs", "exact", "cps1988"} <= set(words)


def test_a_plugins_loss_trains_and_scores_on_a_local_cluster(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    config = "data: {dataset: cars}\nsplit: none\nmetrics: [quartic]\n"
    (tmp_path / "c.yaml").write_text(config + "losses: [{name: quartic, unit: 20}]")
    arguments = "-m lossopt run c.yaml --plugin mine.py --cluster local --out out"
    done = subprocess.run(
        [sys.executable, *arguments.split()], cwd=tmp_path, capture_output=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, b"")
    fits = pl.read_csv(tmp_path / "out" / "fits.csv").filter(candidate="quartic")
    score = summary(tmp_path / "out")["scores"]["quartic"]["quartic"]
    assert (fits["status"].item(), fits["objective"].item()) == (
        "converged",
        pytest.approx(score / 16),
    )


def test_a_plugins_plain_function_goes_by_its_name(tmp_path):
    (tmp_path / "mine.py").write_text("def square(p, y):\n    return (p - y) ** 2\n")
    (tmp_path / "c.yaml").write_text("data: {dataset: cars}\nlosses: [square]\nsplit: none")
    arguments = "-m lossopt run c.yaml --plugin mine.py --out out"
    subprocess.run([sys.executable, *arguments.split()], cwd=tmp_path, check=True)
    scores = summary(tmp_path / "out")["scores"]["rmse"]
    assert scores["square"] == pytest.approx(scores["ols"])


def test_every_reference_table_runs_with_only_a_target(reference_data):
    targets = {
        "classic/DatasaurusDozen-Long.tsv": "y",
        "classic/GaltonFamilies.csv": "childHeight",
        "classic/anscombe.csv": "y1",
        "real/Real estate valuation data set.xlsx": "Y house price of unit area",
        "real/forestfires.csv": "area",
    }
    for name, target in targets.items():
        results = lossopt.compare(reference_data / name, target, solver="exact")
        assert set(results.fits["status"]) == {"converged"}, name
