"""Each finding in the gallery, asserted on what its experiment measures."""

import functools
import itertools
import json
import re

import matplotlib
import numpy as np
import pytest

from experiments import (
    NAMES,
    anscombe,
    carry_over,
    gallery,
    load,
    lognormal,
    near_zero,
    nist,
    optimizers,
)
from experiments.__main__ import main
from experiments.loss_against_metric import OWN_LOSS
from experiments.running import ROOT, beta, curve, study

CONVEX = ("mse", "huber", "mae")


@functools.cache
def measured(name):
    return load(name).measure()


def test_each_loss_wins_its_own_metric_on_training_rows():
    for metric, own in OWN_LOSS.items():
        assert set(measured("loss_against_metric").winners("train", metric)) == {own}


def test_winning_on_held_out_rows_takes_enough_rows():
    found = measured("loss_against_metric")
    assert found.winners("test", "mape")[0] == "mspe"
    assert found.upsets("test", -2) == found.upsets("test", -1) == []
    assert found.excess["test", "mape"][0, -1] > 0.25


def test_the_metric_worsens_while_the_loss_falls_and_not_from_overfitting():
    found = measured("curves")
    assert (np.diff(found.loss["train"]) <= 1e-9).all()
    for part in ("train", "test"):
        assert found.loss[part][-1] < 0.8 * found.loss[part][found.turn]
        assert found.mape[part][-1] > 1.4 * found.mape[part][found.turn]
    assert found.results.score("mape") == pytest.approx(found.mape["test"][found.turn], abs=0.01)


def test_only_a_decaying_step_reaches_the_least_mae():
    found = measured("kink")
    assert found.optimum == pytest.approx(74.7231176)
    assert 0 <= found.late("decaying_step")[-1] < 1e-6
    assert found.late("constant_step").max() > 1e-5
    assert np.ptp(found.late("constant_step")) > 1e-5


def test_smoothing_settles_on_another_line_unless_it_is_too_narrow():
    found = measured("kink")
    wide, middle, narrow = map(found.late, found.widths)
    assert max(np.ptp(wide), np.ptp(middle)) < 1e-8
    assert wide[-1] > 5 * middle[-1] > 1e-4
    assert np.ptp(narrow) > 1e-6


def test_robust_losses_bear_outliers_in_the_target():
    found = measured("outliers")
    mse, huber, mae, tukey = (found[False, loss][0.2] for loss in (*CONVEX, "tukey"))
    assert tukey < mae < huber < 1 < 5 < mse
    assert found[False, "tukey"][0.4] < 2 * found[False, "tukey"][0.0]


def test_leverage_defeats_every_convex_loss_and_then_tukey():
    found = measured("outliers")
    assert min(found[True, loss][0.05] for loss in CONVEX) > 1
    assert found[True, "tukey"][0.1] < 0.3
    assert found[True, "tukey"][0.2] > 1


def test_each_loss_estimates_its_closed_form_on_a_lognormal_target():
    found = measured("lognormal")
    for loss, multiples in found.multiples.items():
        for sigma, multiple in multiples.items():
            assert multiple == pytest.approx(lognormal.closed_form(loss, sigma), rel=0.05)
    assert 1 + found.mape_bias == pytest.approx(np.exp(-1.5 * lognormal.SHOWN_SIGMA**2), rel=0.03)


def test_one_target_near_zero_ruins_mape_but_not_the_remedies():
    found = measured("near_zero")
    assert found.scores["mape"][-1] > 1000 * found.scores["mape"][0]
    assert found.scores["dropped"] == pytest.approx(found.scores["mape"])
    assert found.dropped_at_zero < 0.5
    for remedy in near_zero.REMEDIES.keys() - {"mape", "dropped"}:
        assert found.scores[remedy].max() < 1.5 * found.scores[remedy][0]


def test_targets_near_zero_pull_mape_training_down():
    bias = measured("near_zero").bias
    assert bias["mape"] < -0.8
    assert bias["dropped"] == pytest.approx(bias["mape"])
    assert bias["mape"] + 0.1 < bias["floored"] < -0.5
    assert max(abs(bias["wape"]), abs(bias["smape"])) < 0.2


def test_anscombes_tables_share_ols_and_correlation_cannot_rank_lines():
    for table in measured("anscombe").values():
        assert beta(table, "mse") == pytest.approx([3, 0.5], abs=0.005)
        assert table.score("mse", "r2") == pytest.approx(0.67, abs=0.005)
        for loss in anscombe.LOSSES:
            assert table.score(loss, "pearson_r2") == pytest.approx(table.score("mse", "r2"))


def test_mae_ignores_anscombes_outlier_but_no_loss_ignores_his_lone_point():
    third, fourth = measured("anscombe")["III"], measured("anscombe")["IV"]
    assert beta(third, "mae") == pytest.approx([4.01, 0.345])
    assert third.score("mae", "r2") < third.score("mae", "pearson_r2") - 0.1
    for loss in anscombe.LOSSES:
        assert beta(fourth, loss) @ [1, 19] == pytest.approx(12.5)


def test_galtons_heights_regress_in_both_directions():
    found = measured("galton")
    assert found.lines["child"] == pytest.approx([23.94153, 0.646291])
    assert 0 < found.lines["parent"][1] < 1
    assert found.lines["child"][1] * found.lines["parent"][1] == pytest.approx(found.pearson_r2)
    assert found.rmse < found.rmse_without_shrinking


def test_a_penalty_hurts_training_rows_and_helps_held_out_rows():
    found = measured("regularisation")
    sweep = found.sweep.sort("l2")
    assert (np.diff([found.of("ols", "train"), *sweep["train"]]) > 0).all()
    assert (sweep["objective"] > sweep["train"]).all()
    assert 0 < sweep["test"].arg_min() < len(sweep) - 1
    assert max(sweep["test"].min(), found.of("tuned", "test")) < 0.75 * found.of("ols", "test")


def test_sgd_crawls_on_raw_columns_and_conditioning_cures_it():
    found = measured("optimizers")
    assert curve(found.raw, "sgd", "gap")[1, -1] > 0.05
    assert optimizers.steps_to_close(found.raw, "lbfgs") <= 20
    assert found.paths["lbfgs"][-1] == pytest.approx([-17.579095, 3.932409])
    for name in optimizers.OPTIMIZERS:
        assert optimizers.steps_to_close(found.conditioned, f"mse_solver={name}") <= 500


def test_an_unconverged_comparison_names_the_wrong_winner():
    found = measured("optimizers")
    assert found.hurried["mape"] == max(found.hurried.values())
    assert found.converged["mape"] == min(found.converged.values()) == pytest.approx(0.303233553)


def test_a_verdict_that_comes_from_skewed_noise_carries_over():
    wages = measured("carry_over").wages
    for form in carry_over.FORMS:
        assert carry_over.change(wages, "mape", form) < -0.1


def test_a_verdict_that_comes_from_the_lines_misfit_does_not_carry_over():
    found = measured("carry_over")
    assert carry_over.change(found.stepped, "mae", "linear") > 0.05
    assert found.miss("mae", "linear", on_step=True) > 1.3 * found.miss("mse", "linear", True)
    assert found.miss("mae", "linear", on_step=False) < found.miss("mse", "linear", False)
    for form in ("mlp", "trees"):
        assert carry_over.change(found.stepped, "mae", form) < -0.01
        assert found.miss("mae", form, on_step=False) < 0.8 * found.miss("mse", form, False)
        for loss in ("mse", "mae"):
            assert found.miss(loss, form, on_step=True) < found.miss("mse", "linear", True)


def test_published_results_are_reproduced_to_the_last_digit():
    found = measured("published")
    for result in found.results:
        assert np.abs(result.differences()).max() <= 0.5, result.name
    assert {round(value, 3) for value in found.anscombe_r} == {0.816, 0.817}


def test_ols_reproduces_nists_certified_coefficients(reference_data):
    digits = dict(measured("published").nist_digits)
    assert len(digits) == 11
    assert digits.pop("Filip") > 7
    assert min(digits.values()) > 12


def test_the_published_results_need_no_nist_files(monkeypatch, tmp_path):
    monkeypatch.delenv("LOSSOPT_TEST_DATA", raising=False)
    assert nist.files() == []
    assert "Filip" not in gallery.update(tmp_path, "published")


@pytest.mark.parametrize("name", NAMES)
def test_the_gallery_holds_what_each_experiment_writes(name, tmp_path):
    section = gallery.write(tmp_path, name, measured(name))
    figure = tmp_path / "figures" / f"{name}.png"
    assert figure.stat().st_size < 100_000
    for link in re.findall(r"\]\((.+?)\)", section):
        assert (ROOT / "docs" / link).exists()
    page = (ROOT / "docs" / "gallery.md").read_text("utf-8")
    [published] = [
        part for part in re.split("(?m)^(?=## )", page) if part.startswith(section.split("\n")[0])
    ]
    if not nist.files():
        published = re.sub(r"On \d+ of NIST.*?(?=NIST's\s+Statistical)", "", published, flags=re.S)
    assert differences(published, section) == [], f"run `python -m experiments {name}`"


NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?)")
NOISE = 1e-6


def differences(old, new):
    """The words and numbers that differ by more than they might between two machines."""
    old, new = (NUMBER.split(" ".join(text.split())) for text in (old, new))
    if old[::2] != new[::2]:
        return [pair for pair in itertools.zip_longest(old[::2], new[::2]) if pair[0] != pair[1]]
    return [
        (first, second)
        for before, first, second in zip(old[::2], old[1::2], new[1::2], strict=False)
        if abs(as_number(first) - as_number(second)) > allowance(first, before)
    ]


def as_number(text):
    return float(text.replace(",", ""))


def allowance(text, words_before):
    if words_before.endswith(("coefficient has ", "on the rest at least ")):
        return 1  # a count of correct digits measures rounding itself
    if words_before.endswith("about "):  # rounding sends networks and trees down other paths
        return max(3, as_number(text) / 4)
    if "e" in text:
        return max(NOISE, 0.1 * abs(as_number(text)))
    decimals = len(text.partition(".")[2])
    # Noise can tip the last decimal over. Whole numbers are mostly counts, which must be equal.
    return 1.5 * 10**-decimals if decimals else 0


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        ("closes to 6e-09.", "closes\nto 2e-12.", False),
        ("gets 51.9%", "gets 52.0%", False),
        ("coefficient has 7.6 correct", "coefficient has 7.1 correct", False),
        ("by about 4%", "by about 6%", False),
        ("by about 20%", "by about 30%", True),
        ("closes to 6e-09.", "closes to 6e-04.", True),
        ("gets 51.9%", "gets 52.1%", True),
        ("Of 23, 23 are", "Of 23, 22 are", True),
        ("to 161,499%", "to 161,599%", True),
        ("slope -0.5", "slope 0.5", True),
        ("MAE wins", "MSE wins", True),
    ],
)
def test_a_stale_number_is_told_from_rounding_noise(old, new, is_stale):
    assert bool(differences(old, new)) == is_stale


def test_writing_one_section_keeps_the_others_in_order(tmp_path):
    galton, anscombe = (gallery.write(tmp_path, n, measured(n)) for n in ("galton", "anscombe"))
    gallery.write(tmp_path, "galton", measured("galton"))
    page = (tmp_path / "gallery.md").read_text("utf-8")
    assert re.sub(r"\]\(.*?\)", "", page) == re.sub(
        r"\]\(.*?\)", "", f"{gallery.OPENING}\n{anscombe}\n\n{galton}\n"
    )


def test_running_an_experiment_changes_the_docs_only_if_asked(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("experiments.__main__.ROOT", tmp_path)
    main(["galton"])
    page = tmp_path / "results" / "gallery" / "gallery.md"
    assert str(page) in capsys.readouterr().out
    assert not (tmp_path / "docs").exists()
    for link in re.findall(r"\]\((.+?)\)", page.read_text("utf-8")):
        assert (page.parent / link).exists()
    main(["galton", "--update-docs"])
    assert (tmp_path / "docs" / "figures" / "galton.png").exists()


def test_an_unknown_experiment_is_refused_with_the_choices(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["kinks"])
    assert "'kinks'; choose from loss_against_metric" in capsys.readouterr().err


def test_the_hurried_fits_are_reported_as_unconverged():
    assert set(study("unconverged").fits.filter(solver="sgd")["status"]) == {"step_limit"}


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.usefixtures("no_figures")
def test_the_tutorial_runs_and_what_it_says_is_so(command, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    command("examples", ".")
    text = (tmp_path / "tutorial.ipynb").read_text("utf-8")
    assert not re.search(r"\]\((?!https:)|experiments", text)
    notebook = json.loads(text)
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == []
            exec("".join(cell["source"]), names)
    names["plt"].close("all")

    assert names["trained"].beta == pytest.approx(names["ols"].beta, rel=1e-3)
    for loss, metric in (("mse", "rmse"), ("mae", "mae"), ("mape", "mape")):
        assert names["scores"].sort(metric)["trained with"][0] == loss
    assert names["wages"].best == "mape"
    assert names["wages"].score("mse") == pytest.approx(names["wages"].score("ols"), rel=1e-3)
    assert names["mine"].summary["features"] == {"area": "number", "district": "category"}
    assert (names["folder"] / "results" / "report.html").exists()
    assert names["rents"][0] < names["rents"][1]
