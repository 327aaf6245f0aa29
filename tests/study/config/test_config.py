import json
import random
import subprocess
import sys

import jsonschema
import pytest

import lossopt
from lossopt.losses.base import NAMED
from lossopt.study.config import candidates
from lossopt.study.config import loading as config
from lossopt.study.config.document import Document

ENGEL = "data: {dataset: engel}\n"


@pytest.fixture
def load(tmp_path):
    def run(text, *settings, encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return config.load(tmp_path / "study.yaml", settings)

    return run


def labels(checked):
    found = candidates.of_config(checked, checked.losses, Document(None))
    return [each.label for each in found]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ENGEL + "loses: [mse]", "line 2, loses: unknown key 'loses'; did you mean 'losses'"),
        (ENGEL + "losses:\n- mse\n- hubr", r"line 4, losses\[1\].*did you mean 'huber'"),
        (ENGEL + "losses: [{name: huber, detla: 1}]", "did you mean 'delta'"),
        (ENGEL + "losses: [{name: huber, delta: 0}]", "delta"),
        (ENGEL + "losses: [{name: quantile, level: 1.5}]", "level"),
        (ENGEL + "losses: [rmse]", "rmse is a metric, not a loss; mse trains for it"),
        (ENGEL + "losses: [mse, mse]", "another candidate is called 'mse'"),
        (ENGEL + "losses: [{name: mse, label: ols}]", "another candidate is called 'ols'"),
        (ENGEL + "losses: []", "losses"),
        (ENGEL + "losses: [{name: 'os.system'}]", "unknown loss"),
        (ENGEL + "metrics: [mapee]", r"metrics\[0\].*did you mean 'mape'"),
        (ENGEL + "solver: {name: adam, step: 3}", "did you mean 'steps'"),
        (ENGEL + "solver: {name: adma}", "did you mean 'adam'"),
        (ENGEL + "solver: {steps: -1}", "line 2, solver.steps: expected `whole number` >= 1"),
        (ENGEL + "split: {kind: kfolds}", "did you mean 'kfold'"),
        (ENGEL + "split: {folds: many}", "split.folds: expected"),
        (ENGEL + "seed: 1\nseed: 2", "line 2, seed: this key is given again on line 3"),
        (ENGEL + "seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("data: {dataset: engle}", "did you mean 'engel'"),
        ("data: {dataset: engel", "not valid YAML"),
        ("losses: [mse]", "missing the key `data`"),
        ("", "a config is a mapping"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, expected):
    with pytest.raises(lossopt.InputError, match=expected):
        load(text)


def test_yaml_values_mean_what_people_mean(load):
    checked = load("data: {path: a.csv, target: NO, ignore: 2020}\nsolver: {learning_rate: 1e-3}")
    assert (checked.data.target, checked.data.ignore) == ("NO", ("2020",))
    assert checked.solver["learning_rate"] == 0.001


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_may_be_saved_in_any_usual_encoding(load, tmp_path, encoding):
    checked = load("data:\r\n  path: a.csv\r\n  target: Größe (°C)\r\n", encoding=encoding)
    assert (checked.data.target, checked.data.path) == ("Größe (°C)", str(tmp_path / "a.csv"))


def test_set_changes_nested_keys_and_list_items(load):
    text = ENGEL + "losses: [mse, huber]\nsolver: sgd"
    checked = load(text, "solver.steps=7", "losses.1.delta=2", "split.folds=3", "metrics=[mae, r2]")
    assert checked.solver == {"name": "sgd", "steps": 7}
    assert checked.losses == ("mse", {"name": "huber", "delta": 2})
    assert (checked.split.folds, checked.metrics) == (3, ("mae", "r2"))


def test_lists_are_sweeps(load):
    text = "losses: [mae, {name: quantile, level: [0.1, 0.9]}]\nsolver: {learning_rate: [0.1, 1]}"
    assert labels(load(ENGEL + text)) == [
        "mae_lr=0.1",
        "mae_lr=1",
        *(f"quantile_level={level}_lr={rate}" for level in (0.1, 0.9) for rate in (0.1, 1)),
    ]


def test_entries_of_one_loss_are_told_apart_by_what_they_set(load):
    text = "losses: [mse, {name: mse, l2: 0.5, l1: 0}, {name: mse, solver: sgd}]"
    assert labels(load(ENGEL + text)) == ["mse", "mse_l2=0.5", "mse_solver=sgd"]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 300_000, "250,000 bytes"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "50,000 values",
        ),
        (ENGEL + f"losses: [{{name: mse, l1: {[*range(99)]}, l2: {[*range(99)]}}}]", "1,000 cand"),
    ],
    ids=["size", "depth", "cycle", "aliases", "sweep"],
)
def test_a_config_past_a_limit_is_refused(load, text, limit):
    with pytest.raises(lossopt.InputError, match=limit):
        load(text)


def test_only_our_own_errors_come_from_garbled_configs(load):
    slots = (
        "seed data data.dataset data.ignore data.zero_targets data.synthetic split split.kind "
        "split.folds losses losses.0 losses.0.name losses.0.delta losses.0.label losses.0.l2 "
        "losses.0.link losses.0.solver losses.0.target_transform losses.0.intercept solver "
        "solver.name solver.steps solver.learning_rate solver.schedule solver.options metric "
        "metrics metrics.0 metrics.0.label metrics.0.level metrics.0.name"
    )
    values = "null 0 -1 .nan .inf true x auto mae [] [[]] [1,x] {} {1:2} {name:~[1]} 2020-01-01 ''"
    rng, accepted = random.Random(0), 0
    for _ in range(600):
        settings = [
            f"{rng.choice(slots.split())}={rng.choice(values.split()).replace('~', ' ')}"
            for _ in range(rng.choice([1, 2]))
        ]
        try:
            load(ENGEL + "losses: [huber]\nmetrics: [quantile]", *settings)
            accepted += 1
        except lossopt.InputError:
            pass
    assert 20 < accepted < 400


def test_the_schema_agrees_with_the_checks(command, pytestconfig):
    configs, known = pytestconfig.rootpath / "configs", set(NAMED)
    said = command("schema", "--plugin", *configs.glob("*.py"))[1]
    for name in set(NAMED) - known:
        del NAMED[name]
    schema = jsonschema.Draft202012Validator(json.loads(said))
    schema.check_schema(schema.schema)
    for path in configs.glob("*.yaml"):
        schema.validate(config.document.read(path).values)
    for wrong in ({"losses": ["hubr"]}, {"sed": 1}, {"losses": [{"name": "huber", "delta": 0}]}):
        assert not schema.is_valid({"data": {"dataset": "engel"}} | wrong)


def test_a_config_error_loads_nothing_heavy(tmp_path):
    (tmp_path / "c.yaml").write_text(ENGEL + "losses: [mse, hubr]")
    code = (
        "import sys; from lossopt.cli import main; assert main(['run', 'c.yaml']) == 2;"
        "assert not {'jax', 'polars', 'matplotlib', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)
