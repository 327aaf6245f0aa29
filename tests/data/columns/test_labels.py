import pytest

from lossopt.errors import InputError

CODES = [f"{number}{letter}" for number, letter in enumerate("ABCDEFGHJKNP", 1)]
MEASURED = [str(number) for number in range(100, 140)]


def table_of(values):
    return {"x": values * 10, "y": list(range(10 * len(values)))}


@pytest.mark.parametrize(
    "values", [MEASURED + CODES, ["100", "200", "400", "Mile"], ["60m", "200m", "800m", "Relay"]]
)
def test_labels_that_are_mostly_numbers_are_a_category(load, values):
    table = load(table_of(values))
    assert table.features == {"x": "category"}
    assert any("Read 'x' as a category" in note for note in table.notes)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3", "unknown"],
        ["1", "2", "3", "Not stated"],
        ["1", "2", "3", "12 approx"],
        ["1", "2", "3"] * 10 + ["three"],
        [*MEASURED, "tall", "short", "huge"],
        MEASURED + [f"{number} approx" for number in range(15)],
    ],
)
def test_stray_text_among_numbers_stops_the_read_at_its_row(load, values):
    row = next(row for row, value in enumerate(values, 1) if not value.isdigit())
    with pytest.raises(InputError, match=rf"^row {row}, column 'x': .* is not a number"):
        load(table_of(values))


def test_an_interaction_with_a_column_that_was_left_out_says_why(load):
    with pytest.raises(InputError, match="'Site' gives no term, being left out as a constant"):
        load("x,site,y\n1.5,a,1\n2.5,a,2\n4,a,4\n", interactions=("x*Site",))
