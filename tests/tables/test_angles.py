import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spherelearn.tables.angles import Notation, parse_angles
from spherelearn.tables.cells import CellError

LAT, LON, RA = Notation.LATITUDE, Notation.LONGITUDE, Notation.RIGHT_ASCENSION
BEARING, CLOCK = Notation.BEARING, Notation.CLOCK


def parse(cells, notation, **options):
    return parse_angles(pa.array(cells, pa.string()), notation, **options).values


@pytest.mark.parametrize(
    ("text", "notation", "degrees"),
    [
        ("37.8°N", LAT, 37.8),
        ("12°34'56\"S", LAT, -12.582222222),
        ("12° 34′ 56″ S", LAT, -12.582222222),
        ("12º34’56’’s", LAT, -12.582222222),
        ("12 34.5 S", LAT, -12.575),
        ("S 12 34,5", LAT, -12.575),
        ("12-34-56N", LAT, 12.582222222),
        ("-00:20:30", LAT, -0.341666667),
        ("−12.5", LAT, -12.5),
        ("-12,5", LAT, -12.5),
        (" +1.25e1 ", LAT, 12.5),
        ("12d34m56s", LAT, 12.582222222),
        ("12d34m56S", LAT, -12.582222222),
        ("12d34m56sS", LAT, -12.582222222),
        ("-12.5°N", LAT, -12.5),
        ("70.5W", LON, -70.5),
        ("5E", LON, 5),
        ("10h18m58s", RA, 154.741666667),
        ("5 30 00", RA, 82.5),
        ("5:30:00", RA, 82.5),
        ("5.5h", RA, 82.5),
        ("82°30'", RA, 82.5),
        ("NNE", BEARING, 22.5),
        ("south-west", BEARING, 225),
        ("N", BEARING, 0),
        ("S30W", BEARING, 210),
        ("N 45°30' W", BEARING, 314.5),
        ("13:30", CLOCK, 202.5),
        ("12:30 am", CLOCK, 7.5),
        ("12:30 PM", CLOCK, 187.5),
        ("1 p.m.", CLOCK, 195),
        ("2013-01-01T06Z", CLOCK, 90),
        ("2013-01-01 06:30:00-05:00", CLOCK, 97.5),
    ],
)
def test_notations(text, notation, degrees):
    assert parse([text], notation) == pytest.approx([degrees], abs=1e-8)


@pytest.mark.parametrize(
    ("text", "notation"),
    [
        *((text, LAT) for text in ["12E", "-12S", "N12S", "12 61", "12 30 61", "12.5 30", "12h"]),
        *((text, LAT) for text in ["1.2.3", "1,234.5", "12-30", "12-", "(12)", "12:", "about 12"]),
        *((text, LAT) for text in ["inf", "1e999", "#DIV/0!", "N", "--5", "1 2 3 4", "0x10"]),
        ("12N", LON),
        ("150:30:00", RA),
        ("N95E", BEARING),
        ("NS", BEARING),
        ("25:00", CLOCK),
        ("13:00 pm", CLOCK),
        ("2013-01-01", CLOCK),
        ("3 4", Notation.NUMBER),
    ],
)
def test_an_unreadable_cell_is_located(text, notation):
    with pytest.raises(CellError) as caught:
        parse(["1", None, text], notation)
    assert caught.value.row == 2


def test_words_and_given_codes_are_no_value():
    cells = ["MM", "NA", "n/a", "NaN", "--", " ", None, "calm", "VRB", "511.0", "lost", "7"]
    values = parse(cells, BEARING, missing=["511", "lost"])
    assert np.isnan(values[:-1]).all()
    assert values[-1] == 7


STYLES = [
    "{sign}{d}:{m:02}:{s:05.2f}",
    "{sign}{d:03} {m} {s}",
    "{d}°{m}'{s}\"{letter}",
    "{letter} {d}° {m:02}′ {s}″",
    "{sign}{d}d{m}m{s}s",
    "{d}-{m:02}-{s:05.2f}{letter}",
]


@given(
    st.lists(
        st.tuples(st.integers(0, 180 * 360_000), st.booleans(), st.sampled_from(STYLES)), min_size=1
    ),
    st.sampled_from(".,"),
)
def test_sexagesimal_round_trip(rows, mark):
    cells = [
        style.format(
            sign="-" if west else "",
            letter="W" if west else "E",
            d=hundredths // 360_000,
            m=hundredths // 6000 % 60,
            s=hundredths % 6000 / 100,
        ).replace(".", mark)
        for hundredths, west, style in rows
    ]
    expected = [(-1 if west else 1) * hundredths / 360_000 for hundredths, west, _ in rows]
    assert parse(cells, LON) == pytest.approx(expected, abs=1e-12)


@given(st.lists(st.floats(-360, 360)))
def test_decimals_round_trip_exactly_on_both_paths(numbers):
    cells = list(map(repr, numbers))
    assert parse(cells, LON).tolist() == numbers
    assert parse([*cells, "1°"], LON).tolist() == [*numbers, 1]


@settings(max_examples=150)
@given(st.text("0159 .,:-+°'\"dhmseENSW", max_size=12), st.sampled_from(Notation))
def test_a_cell_means_the_same_alone_as_in_a_sliced_column(text, notation):
    def outcome(column):
        try:
            return str(parse_angles(column, notation).values[-1] + 0.0)
        except CellError:
            return "refused"

    assert outcome(pa.array([text])) == outcome(pa.array(["°", "NA", "1,5", text])[1:])


@given(
    st.lists(st.tuples(st.integers(0, 89), st.integers(0, 59), st.floats(0, 59)), min_size=1),
    st.integers(0, 17),
    st.sampled_from(["{}°{}′{}″", "−{:03}:{:02}:{}", "\u00a0{} {} {} S"]),
    st.sampled_from(".,"),
)
def test_digits_give_exactly_what_float_gives(rows, decimals, form, mark):
    written = [(d, m, f"{s:.{decimals}f}") for d, m, s in rows]
    cells = [form.format(*row).replace(".", mark) for row in written]
    expected = [d + m / 60 + float(s) / 3600 for d, m, s in written]
    sign = 1 if "°" in form else -1
    assert (sign * parse(cells, LAT)).tolist() == expected
