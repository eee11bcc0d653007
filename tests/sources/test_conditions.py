"""`where` and `observed` compare the numbers and dates of a CSV file by value."""

import pytest
from worlds import scored

from calibrant.monitor.config import Source
from calibrant.monitor.errors import DataError
from calibrant.monitor.kinds import KINDS
from calibrant.monitor.sources import usable_rows

TEXT = """p;y;amount;limit;due;paid;année
0,1;1;1.000;950;05/01/2024;2024-01-06;é
0,2;0;900,4;1200;05/10/2024;2024-01-06;b
p;y;amount;limit;due;paid;année
0,3;1;85;9;01/02/2024;2024-02-01;c
0,4;0;NA;9;;;c
"""


def kept(tmp_path, where):
    (tmp_path / "p.csv").write_text(TEXT, encoding="utf-8")
    source = Source(path=tmp_path / "p.csv", where=where, decimal_separator=",", date_format="%d/%m/%Y")
    return [round(10 * p) for p in usable_rows(source, KINDS["probability"], ["p"], "y").rows["prediction_0"]]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("amount > 900", [1, 2]),
        ("année <> 'é' AND 900 < (amount) -- the large ones", [2]),
        ("amount NOT IN (900, 85)", [1, 2]),
        ("amount BETWEEN -5 AND 900", [3]),
        ('amount > "limit"', [1, 3]),
        ("due >= '2024-02-01'", [2, 3]),
        ("due < paid", [1]),
        ("\"limit\"::VARCHAR > '900'", [1]),
        ("paid >= '2024' AND année < 'd'", [2, 3]),
    ],
)
def test_text_is_read_as_what_it_is_compared_with(tmp_path, where, rows):
    assert kept(tmp_path, where) == rows


@pytest.mark.parametrize(
    ("where", "said"),
    [("amount > '900'", "Leave out the quotes"), ("année <> 5", "compares it with a number")],
)
def test_a_comparison_in_doubt_is_refused(tmp_path, where, said):
    with pytest.raises(DataError, match=said):
        kept(tmp_path, where)


def test_a_night_reads_both_conditions_so(world):
    rows = scored(days=4, rows_a_day=50)
    world.write("p.csv", rows).configure({"path": "p.csv", "where": "id >= 20", "observed": "id < 110"})
    assert world.fill().days.select("rows", "with_outcome").sum().row(0) == (180, 90)
