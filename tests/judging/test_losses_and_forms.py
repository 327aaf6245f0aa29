"""The default study gives every loss the same models, and its verdict separates the two."""

import re

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt.report import scoreboard
from lossopt.support.wording import to_precision


def study(table, **settings):
    return lossopt.compare(pl.DataFrame(table), "y", **{"solver": "exact"} | settings)


def notes(results, heading):
    return [note for note in results.summary["notes"] if note.startswith(heading)]


def skewed(rows=2000, multiplies=True):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 2, (2, rows))
    line = np.exp(1 + a + b) if multiplies else 1 + 5 * a + 5 * b
    return {"a": a, "b": b, "y": line * rng.lognormal(0, 0.5, rows)}


@pytest.fixture(scope="module")
def default():
    return study(skewed(), metric="mape")


def test_every_default_loss_gets_both_forms_under_one_penalty_rule(default):
    rivals = default.candidates.filter(role="rival")
    assert set(rivals.group_by("loss").agg(pl.col("link").n_unique())["link"]) == {2}
    released = {"mse", "mae", "huber", "mape", "mspe", "log_mse", "poisson", "gamma", "ridge"}
    assert released <= set(rivals["candidate"])
    assert {entry["l2"] for entry in default.config["losses"]} == {"shared"}
    forms, rows = scoreboard.by_form(default)
    assert forms == ["additive", "multiplicative"]
    assert [line.label for line in rows["poisson"]] == ["poisson_identity", "poisson"]


def test_a_table_with_too_many_columns_penalises_every_loss():
    rng = np.random.default_rng(0)
    table = {f"x{at}": rng.normal(size=80) for at in range(25)}
    models = study(table | {"y": np.exp(table["x0"] / 4 + rng.normal(0, 0.4, 80))}).models
    assert {label for label in models if "l2" not in models[label].parameters} == {
        "ols",
        "constant",
    }


def test_the_verdict_splits_the_lead_between_the_loss_and_the_form(default):
    assert default.verdict.startswith("Train with mape_log (the mape loss, multiplicative)")
    loss, form = re.search(
        r"loss brings ([\d.]+) .* form brings ([\d.]+)", default.verdict
    ).groups()
    ols, squared, best = (100 * default.score(each) for each in ("ols", "mse_log", "mape_log"))
    assert (float(loss), float(form)) == pytest.approx((squared - best, ols - squared), abs=0.5)
    assert "The same loss also leads among additive models" in default.verdict


def test_a_lead_in_the_form_of_ols_is_all_the_losses():
    verdict = study(skewed(multiplies=False), metric="mape", losses=["mse", "mape"]).verdict
    assert "All of its lead over OLS comes from the loss" in verdict


def test_the_reason_is_a_fact_about_the_table_or_is_left_out(default):
    held_out = default.held_out
    too_high = (held_out["mse_log"] > held_out["y"]).mean()
    assert f"too high for {too_high:.0%} of the rows" in default.verdict
    rng = np.random.default_rng(0)
    table = {"x": (x := rng.normal(size=500)), "y": 3 * x + rng.normal(size=500)}
    assert "Why" not in study(table, metric="mae").verdict


def test_a_tied_candidate_with_far_less_bias_is_pointed_out():
    results = study(skewed(120, multiplies=False), metric="mae", losses=["mae", "mse"], seed=1)
    assert results.best == "mae"
    assert (
        f"mse may be as good, and has far less bias: {results.score('mse', 'bias'):+.1%}"
        in results.verdict
    )


@pytest.mark.parametrize(
    ("value", "half_width", "text"),
    [(18.06, 0.75, "18.1"), (2.334, 0.22, "2.33"), (1234.5, 80, "1,230"), (0.004, 5, "0.004")],
)
def test_figures_are_rounded_to_what_their_interval_supports(value, half_width, text):
    assert to_precision(value, half_width) == text


class TestBiasLimit:
    def test_every_rival_keeps_to_it_and_the_frontier_shows_its_price(self):
        results = study(skewed(600), metric="mape", bias_limit=0.05)
        rivals = results.candidates.filter(role="rival")["candidate"].to_list()
        biases = results.scores.filter(
            pl.col("candidate").is_in(rivals), part="train", metric="bias"
        )
        assert biases["value"].abs().max() <= 0.05 + 1e-6
        frontier = results.frontier.sort(pl.col("bias").abs())
        assert frontier["score"].is_sorted(descending=True) and len(frontier) >= 5
        at_limit = frontier.filter((pl.col("bias") + 0.05).abs() < 1e-6)
        assert at_limit["score"].item() == pytest.approx(results.score(results.best))

    def test_a_candidate_clearly_over_it_on_new_rows_cannot_win(self, tmp_path):
        table = pl.DataFrame(skewed())
        table[1000:].with_columns(pl.col("y") * 1.3).write_csv(tmp_path / "later.csv")
        settings = {"losses": ["mape"], "metric": "mape", "test_path": tmp_path / "later.csv"}
        results = study(table[:1000], bias_limit=0.05, **settings)
        assert results.score("mape") < results.score(results.best)
        assert results.summary["over_bias_limit"] == ["mape"]
        assert "mape cannot win" in results.verdict and "(over bias limit)" in repr(results)

    def test_it_needs_a_total_that_means_something(self):
        table = skewed(100)
        with pytest.raises(lossopt.InputError, match="one sign"):
            study(table | {"y": table["y"] - 20}, bias_limit=0.05)


def test_whole_numbers_that_are_labels_are_told_from_a_curve():
    rng = np.random.default_rng(0)
    store, noise = rng.integers(1, 21, 800), rng.normal(size=800)
    labels = study({"store": store, "y": rng.normal(0, 2, 21)[store] + noise}, losses=["mse"])
    assert "'store'" in notes(labels, "Labels as numbers")[0] and not notes(labels, "Curvature")
    curve = study({"age": store, "y": (store - 8) ** 2 / 20 + noise}, losses=["mse"])
    assert notes(curve, "Curvature") and not notes(curve, "Labels as numbers")


def test_the_curvature_note_says_what_splines_then_gain():
    rng = np.random.default_rng(0)
    table = {"x": (x := rng.uniform(0, 6, 1000)), "y": np.sin(x) + rng.normal(0, 0.5, 1000)}
    linear, splines = (study(table, losses=["mse"], model=each) for each in ("linear", "splines"))
    promised = int(re.search(r"(\d+)%", notes(linear, "Curvature")[0])[1])
    assert promised == pytest.approx(
        100 - 100 * (splines.score("mse") / linear.score("mse")) ** 2, abs=3
    )
    assert not notes(splines, "Curvature")


def test_a_gain_that_either_the_loss_or_the_form_could_bring_is_credited_to_both():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 400)
    table = {"x": x, "y": np.exp(x) * rng.lognormal(0, 0.02, 400)}
    losses = ["mse", "mape", {"name": "mse", "link": "log", "label": "mse_log"}]
    results = study(table, metric="mape", losses=losses)
    assert "All of its lead over OLS comes from the form" in results.verdict
    [said] = re.findall(r"the mape loss alone, .* would bring ([\d.]+) points", results.verdict)
    assert float(said) == pytest.approx(100 * (results.score("mse") - results.score("mape")), abs=1)
    assert "alone" not in study(skewed(300, multiplies=False), metric="mape").verdict
