import json

import pytest

import lossopt
from lossopt.study.results import storage


@pytest.fixture
def saved(tmp_path):
    results = lossopt.run({"data": {"dataset": "cars"}, "losses": ["mae"], "solver": "exact"})
    (tmp_path / "models").mkdir()
    for name, data in storage.files(results).items():
        (tmp_path / name).write_bytes(data)
    return results.summary, json.loads((tmp_path / "summary.json").read_text())


def test_an_older_summary_gains_the_keys_that_it_lacks(saved, tmp_path):
    summary, stored = saved
    del stored["unstable"], stored["outside_domain"]
    for about in stored["candidates"].values():
        del about["role"], about["model"]
    (tmp_path / "summary.json").write_text(json.dumps(stored))
    assert lossopt.Results.load(tmp_path).summary == summary


def test_a_value_of_the_wrong_type_is_named(saved, tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps(saved[1] | {"ranking": "mae"}))
    with pytest.raises(lossopt.InputError, match=r"summary\.json is damaged.*ranking"):
        lossopt.Results.load(tmp_path)
