from collections import Counter

import numpy as np
import pytest

from lossopt.data.encoding import learn_encoder, summarise
from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions
from lossopt.errors import InputError

# File, target, rows, and the features that are numbers, categories and dates.
FILES = [
    ("classic/DatasaurusDozen-Long.tsv", "y", 1846, (1, 1, 0)),
    ("classic/Galton.csv", "child", 928, (1, 0, 0)),
    ("classic/GaltonFamilies.csv", "childHeight", 934, (5, 2, 0)),
    ("classic/anscombe.csv", "y1", 11, (7, 0, 0)),
    ("classic/cars.csv", "dist", 50, (1, 0, 0)),
    ("classic/engel.csv", "foodexp", 235, (1, 0, 0)),
    ("classic/stackloss.csv", "STACKLOSS", 21, (3, 0, 0)),
    ("real/INMET_A701_2023.CSV", "TEMPERATURA DO AR - BULBO SECO, HORARIA (°C)", 8548, (16, 1, 1)),
    ("real/Real estate valuation data set.xlsx", "Y house price of unit area", 414, (6, 0, 0)),
    ("real/SeoulBikeData.csv", "Rented Bike Count", 8760, (9, 3, 1)),
    ("real/forestfires.csv", "area", 517, (10, 2, 0)),
    ("real/hour.csv", "cnt", 17379, (14, 0, 1)),
    ("real/house_prices_train.csv", "SalePrice", 1460, (36, 43, 0)),
    ("real/housing.csv", "median_house_value", 20640, (8, 1, 0)),
    ("real/winequality-red.csv", "quality", 1599, (11, 0, 0)),
]


@pytest.mark.parametrize(("file", "target", "rows", "kinds"), FILES)
def test_a_target_is_enough(reference_data, file, target, rows, kinds):
    table = load_table(DataOptions(path=str(reference_data / file), target=target), 0)
    found = Counter(table.features.values())
    assert (table.rows, (found["number"], found["category"], found["date"])) == (rows, kinds)


@pytest.mark.parametrize(("decimal", "litres"), [(".", 25.461), (",", 25461)])
def test_the_beer_target_needs_its_decimal_mark(reference_data, decimal, litres):
    given = {
        "path": str(reference_data / "real/Consumo_cerveja.csv"),
        "target": "Consumo de cerveja (litros)",
    }
    with pytest.raises(InputError, match=r"line 2.*'25\.461'.*--decimal"):
        load_table(DataOptions(**given), 0)
    table = load_table(DataOptions(**given, decimal=decimal), 0)
    assert table.rows == 365
    assert table.column(table.target)[0] == litres
    assert table.column("Temperatura Media (C)")[0] == 27.3


def test_the_housing_design_reaches_the_known_optimum(reference_data):
    options = DataOptions(
        path=str(reference_data / "real/housing.csv"),
        target="median_house_value",
        ignore=("total_bedrooms",),
    )
    table = load_table(options, 0)
    frame = table.parts[0].load()
    encoder = learn_encoder([summarise(frame, table.features)], table.features, options)
    design = np.c_[np.ones(table.rows), encoder.encode(frame).dense()]
    squares = np.linalg.lstsq(design, frame[table.target].to_numpy())[1][0]
    assert (squares / table.rows) ** 0.5 == pytest.approx(68949.8352, rel=1e-8)
