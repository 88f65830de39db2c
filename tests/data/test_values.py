"""What the text in one column of a file is taken to mean."""

import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmreport.data import as_frame, read, to_column
from glmreport.errors import GlmReportError

JAN_31, FEB_1, JAN_2 = 19753, 19754, 19724  # R's as.numeric(as.Date(...)) in 2024


@pytest.fixture
def file_of(saved):
    def file_of(cells, separator="\t"):
        rows = [f"{number}{separator}{cell}\n" for number, cell in enumerate(cells.split("|"))]
        return saved(f"id{separator}x\n" + "".join(rows))

    return file_of


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1|NA|N/A|.||#DIV/0!| 2 ", [1, None, None, None, None, None, 2]),
        ("1,5|1,234|3", [1.5, 1.234, 3]),
        ("1,234.5|1,234", [1234.5, 1234]),
        ("1.234,5|1.234", [1234.5, 1234]),
        ("1\u00a0234,5|1’000", [1234.5, 1000]),
        ("1.234|2.345", [1.234, 2.345]),
        ("8,414e-16|1", [8.414e-16, 1]),
        ("−1.5|１２", [-1.5, 12]),
        ("$1,200|$950", [1200, 950]),
        ("$1,200.50|-$3", [1200.5, -3]),
        ("1 kg|2 kg|3 kg|4 kg|5 kg|6.5 kg", [1, 2, 3, 4, 5, 6.5]),
        ("10 mg|20 mg", ["10 mg", "20 mg"]),
        ("50-|55-|60-", ["50-", "55-", "60-"]),
        ("0-|0.5-|1.5-|5-", ["0-", "0.5-", "1.5-", "5-"]),
        ("1|2|3|4|5|5a", ["1", "2", "3", "4", "5", "5a"]),
        ("K|1|2|3", ["K", "1", "2", "3"]),
        ("placebo|10|20|40", ["placebo", "10", "20", "40"]),
        ("<1|1|2|3|4|5+", ["<1", "1", "2", "3", "4", "5+"]),
        ("Aa|aa|AA", ["Aa", "aa", "AA"]),
        ("3|3.0|2.50", [3, 3, 2.5]),
        ("12,5|13,7|2,2", [12.5, 13.7, 2.2]),
        ("0|1|2|3+", ["0", "1", "2", "3+"]),
        ("1.2.3|1.2.4", ["1.2.3", "1.2.4"]),
        (
            "12345678901234567890|12345678901234567891",
            ["12345678901234567890", "12345678901234567891"],
        ),
        ("TRUE|false|NA", [True, False, None]),
        ("T|F", [True, False]),
        ("F|M|NA", ["F", "M", None]),
        ("+|-", ["+", "-"]),
        ("yes|Yes|yes|no|?", ["yes", "yes", "yes", "no", None]),
        ("Zu\u0308rich|Zürich ", ["Zürich", "Zürich"]),
        ("31/01/2024|01/02/2024", [JAN_31, FEB_1]),
        ("1/31/2024|1/2/2024", [JAN_31, JAN_2]),
        ("31.01.24|01.02.24", [JAN_31, FEB_1]),
        ("2024-01-31|2024/2/1", [JAN_31, FEB_1]),
        ("31jan2024|Feb 1st, 2024|2-Jan-24|Thu, 1 February 2024", [JAN_31, FEB_1, JAN_2, FEB_1]),
        ("1/31/2024 6:00 PM|1/31/2024 12:00 AM", [JAN_31 + 0.75, JAN_31]),
        ("2024-01-31T17:30:00+05:30|2024-01-31T06:00:00Z", [JAN_31 + 0.5, JAN_31 + 0.25]),
        ("31/12/69", [-1]),
    ],
)
def test_plain_cases(contents, file_of, cells, expected):
    assert contents(file_of(cells))["x"] == expected


@pytest.mark.parametrize(
    ("cells", "cause", "options", "expected"),
    [
        ("3|<2|5", "numbers, but also '<2'", {"text": "x"}, ["3", "<2", "5"]),
        ("1|2|unknown", "numbers, but also", {"na": {"x": ["unknown"]}}, [1, 2, None]),
        ("1.5|(2.5)|3.5", "numbers, but also", {"text": "x"}, ["1.5", "(2.5)", "3.5"]),
        ("1=M 2=F|1|2", "numbers, but also", {"na": {"x": ["1=M 2=F"]}}, [None, 1, 2]),
        ("1.5|2.5|1-|2-|3-", "numbers, but also", {"text": "x"}, ["1.5", "2.5", "1-", "2-", "3-"]),
        ("1|2|3|fehlt", "numbers, but also 'fehlt'", {"na": "fehlt"}, [1, 2, 3, None]),
        (
            "0|1|manquant|nsp|ns",
            "numbers, but",
            {"na": ["manquant", "nsp", "ns"]},
            [0, 1] + [None] * 3,
        ),
        ("0|1|yes", "numbers, but also", {"text": "x"}, ["0", "1", "yes"]),
        ("250.1|250.10", "two codes", {"text": "x"}, ["250.1", "250.10"]),
        ("038.9|38.9", "two codes", {"text": "x"}, ["038.9", "38.9"]),
        ("01|1", "two codes", {"numeric": "x"}, [1, 1]),
        ("2.5|2.50", "two codes", {"numeric": "x"}, [2.5, 2.5]),
        ("1,2|3,1|2", "list of answers", {"text": "x"}, ["1,2", "3,1", "2"]),
        ("1,2|3,1|2", "list of answers", {"decimal": ","}, [1.2, 3.1, 2]),
        ("1 h|2 h|3 h|4 h|5 h|6", "'6' have no unit", {"numeric": "x"}, [1, 2, 3, 4, 5, 6]),
        ("3|n.d.|5", "numbers, but also 'n.d.'", {"na": ["x=n.d."]}, [3, None, 5]),
        ("1|None|2", "numbers, but also 'None'", {"text": "x", "keep": "None"}, ["1", "None", "2"]),
        ("1.5|2|3a", "numbers, but also '3a'", {"text": "x"}, ["1.5", "2", "3a"]),
        ("Male|male|Male", "only in case", {"ignore_case": "x"}, ["Male"] * 3),
        ("other.|other|other|ｏｔｈｅｒ", "or form", {"ignore_case": "x"}, ["other"] * 4),
        ("Ab|ab|AB", "only in case", {"text": "x"}, ["Ab", "ab", "AB"]),
        ("01/02/2024", "swapped", {"dates": "dmy"}, [FEB_1]),
        ("01/02/2024", "swapped", {"dates": "mdy"}, [JAN_2]),
        ("24/02/01|24/01/31|45/01/02", None, {"dates": "ymd"}, [FEB_1, JAN_31, -9130]),
        ("31/01/2024|01/31/2024", "is not one", {"text": "x"}, ["31/01/2024", "01/31/2024"]),
        ("2024-01-31|2024-02-01|soon", "dates, but also", {"na": "soon"}, [JAN_31, FEB_1, None]),
        ("None|Mild", "'None' may be a level", {"keep": {"x": "None"}}, ["None", "Mild"]),
        ("None|Mild", "'None' may be a level", {"na": "None"}, [None, "Mild"]),
        ("EU|NA", "'NA' may be a level", {"keep": "NA"}, ["EU", "NA"]),
        ("1,234|950", "thousands mark", {"decimal": ","}, [1.234, 950]),
        ("1,234|950", "thousands mark", {"decimal": "."}, [1234, 950]),
        ("1g|2g|3g|4g|5g|6g", "measurements", {"numeric": "x"}, [1, 2, 3, 4, 5, 6]),
        ("30|999", None, {"na": 999}, [30, None]),
        ("01|1", "two codes", {"text": "x"}, ["01", "1"]),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(
    contents, file_of, cells, cause, options, expected
):
    path = file_of(cells)
    for data in (path, read(path)) if cause else ():
        assert len(as_frame(data).column("id")) == len(expected)
        with pytest.raises(GlmReportError, match=f"{cause}.*{next(iter(options))}="):
            as_frame(data).column("x")
    settled = read(path, **options)
    assert contents(settled)["x"] == expected
    if cause:
        assert contents(read(read(path), **options))["x"] == expected
    settled.attrs.clear()
    assert contents(settled)["x"] == expected


def test_the_decimal_mark_is_learnt_from_other_columns(contents, saved):
    assert contents(saved("a;b\n1,5;1.234\n2;900\n"))["b"] == [1234, 900]
    assert contents(saved("a;b\n1.5;1.234\n2;900\n"))["b"] == [1.234, 900]
    assert contents(saved('a,b\n1.5,"1,234"\n2,900\n'))["b"] == [1234, 900]
    with pytest.raises(GlmReportError, match="decimal="):
        contents(saved("a;b\n" + "1;900\n" * 300 + "1;1.234\n"))


def test_a_missing_code_for_one_column_spares_the_others(contents, saved):
    data = read(saved("id,age\n999,999\n1,30\n"), na="age=999")
    assert contents(data) == {"id": [999, 1], "age": [None, 30]}


def test_a_corrected_column_is_accepted(contents, file_of):
    data = read(file_of("3|<2|5"))
    data["x"] = data["x"].replace("<2", "1")
    assert contents(data)["x"] == [3, 1, 5]


def test_notes_survive_in_the_dataframe(saved):
    path = saved("Trial\ny,x,g\nYes,1,é\nyes,.,é\nno,3,a\n".encode("cp1252"))
    for frame in (as_frame(path), as_frame(read(path).iloc[:2].assign(z=1))):
        assert frame.path == path.resolve()
        assert "Windows-1252" in frame.notes[0] and "row 2" in frame.notes[1]
        assert frame.column_notes(["y", "x", "g"]) == (
            "In y, letter case was ignored: 'Yes = yes'.",
            "In x, '.' counted as missing.",
        )


def test_frames_in_memory_are_checked_too(contents):
    data = pd.DataFrame({"x": [*(number / 7 for number in range(300)), "n.d."]})
    with pytest.raises(GlmReportError, match=r"gr.read\(data, na={'x': \['n.d.'\]}\)"):
        contents(data)
    assert contents(read(data, na="n.d."))["x"] == [*data.x[:-1], None]
    assert data.x.iloc[-1] == "n.d." and not data.attrs


def test_a_frames_none_is_a_level():
    assert to_column(["None", "Mild"], "pain").levels == ("Mild", "None")


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amount_reads_back(cents, marks):
    texts = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    texts.append(f"0{marks[1]}00")  # alone, 1,25 may be two ticked boxes
    assert to_column(texts, "x").values.tolist() == [cent / 100 for cent in (*cents, 0)]


@given(
    st.lists(st.dates(datetime.date(1800, 1, 1), datetime.date(2200, 1, 1)), max_size=6),
    st.sampled_from(["%d/%m/%Y", "%m-%d-%Y", "%Y.%m.%d", "%d %b %Y", "%B %d, %Y", "%d%b%Y"]),
)
def test_any_date_reads_back(days, form):
    days = [datetime.date(2024, 1, 31), *days]
    expected = [(day - datetime.date(1970, 1, 1)).days for day in days]
    assert to_column([day.strftime(form) for day in days], "x").values.tolist() == expected


@pytest.mark.parametrize("cells", ["K|1|2|3", "1|fehlt|1"])
def test_labels_among_numbers_are_named(file_of, cells):
    (note,) = as_frame(file_of(cells)).column_notes(["x"])
    assert repr(max(cells.split("|"))) in note


@pytest.mark.parametrize("rows", [300, 150_000])
@pytest.mark.parametrize(("usual", "late"), [("250.1|38.9", "250.10"), ("1|-1", "01")])
def test_a_second_spelling_is_noticed_in_any_row(file_of, rows, usual, late):
    with pytest.raises(GlmReportError, match=f"'{late}' may be one number or two codes"):
        as_frame(file_of("|".join([usual] * (rows // 2) + [late]))).column("x")


@pytest.mark.parametrize(
    "first",
    [
        [f"{code / 10:.1f}" for code in range(1000, 9000)],
        ["250.1", "38.9", "-9.0"],
        ["250.1", "38.9", "-99.9"],
        ["250.1", "01.0101", "51.3801"],
    ],
    ids=["hardly repeating", "-9.0", "-99.9", "four decimals"],
)
def test_codes_are_not_taken_for_measurements_by_their_first_rows(file_of, first):
    cells = [*first * (200_000 // len(first)), "250.10"]
    with pytest.raises(GlmReportError, match="may be one number or two codes"):
        as_frame(file_of("|".join(cells))).column("x")


@pytest.mark.parametrize(
    "first", [["-1.25"], ["0.1234"], [f"{cents / 100:.2f}" for cents in range(200_000)]]
)
def test_measurements_may_spell_a_number_in_two_ways(file_of, first):
    cells = [*first, "2.5", "2.50"]
    assert as_frame(file_of("|".join(cells))).column("x").values.tolist() == list(map(float, cells))
