import bz2
import csv
import gzip
import random
import re

import numpy as np
import pandas as pd
import pytest
from support import dataset

from glmreport.data import as_frame, read
from glmreport.errors import GlmReportError

HEAD, BODY = "site,y,dose\n", "Zürich,1,1.5\nOslo,0,2.25\nOslo,1,3\nRome,0,4\n"
CLEAN = HEAD + BODY
EXPECTED = {
    "site": ["Zürich", "Oslo", "Oslo", "Rome"],
    "y": [1, 0, 1, 0],
    "dose": [1.5, 2.25, 3, 4],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "title above spaces": "The second wave of the trial\n" + CLEAN.replace(",", " "),
    "single quotes": re.sub("[^,\n]+", r"'\g<0>'", CLEAN),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Trial, second wave\n\n" + EUROPEAN,
    "padded title": "Trial,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-01-31\nUser,lab\n\n" + CLEAN,
    "comments": "# a, b\n# c\n" + CLEAN,
    "group names": "Place,Results,\n" + CLEAN,
    "units": HEAD + ",yes/no,mg\n" + BODY,
    "one unit": HEAD + ",,mg\n" + BODY,
    "a rule": HEAD + "----,-,----\n" + BODY,
    "empty rows": CLEAN.replace("\nOslo", "\n\n  \n,,\nOslo") + ",,\n",
    "empty columns": re.sub("(?m)^(.+)$", r",\1,,", CLEAN),
    "trailing separators below the header": HEAD + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEAD.replace("\n", ",\n") + BODY,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub("[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces before quotes": re.sub("[^,\n]+", r' "\g<0>"', CLEAN),
    "repeated header": CLEAN.replace("Rome", HEAD + "Rome"),
    "totals": CLEAN + "Total,2,10.75\n",
    "footnote": CLEAN + "\nSource: the registry\n",
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(contents, saved, way):
    assert contents(saved(SAVED_AS[way])) == EXPECTED


@pytest.mark.parametrize(("name", "pack"), [("a.csv.GZ", gzip), ("a.tsv.bz2", bz2)])
def test_compressed(contents, saved, name, pack):
    assert contents(saved(pack.compress(CLEAN.encode()), name)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("y\n1\n0\n", {"y": [1, 0]}),
        ("g,h\na,b\nc,d\n", {"g": ["a", "c"], "h": ["b", "d"]}),
        ("Title\ng,h\na,b\na,d\n", {"g": ["a", "a"], "h": ["b", "d"]}),
        (",g,h\nr1,a,c\nr2,b,c\n", {"V1": ["r1", "r2"], "g": ["a", "b"], "h": ["c", "c"]}),
        (",g,h\n0,a,c\n1,b,d\n", {"V1": [0, 1], "g": ["a", "b"], "h": ["c", "d"]}),
        ("g,,h\na,x,b\nc,y,d\n", {"g": ["a", "c"], "V2": ["x", "y"], "h": ["b", "d"]}),
        ("By:,me\nOn:,today\ny,x\n1,2\n0,3\n", {"y": [1, 0], "x": [2, 3]}),
        ("n,2019,2020\n1,2,3\n4,5,6\n", {"n": [1, 4], "2019": [2, 5], "2020": [3, 6]}),
        ('"x"\t"g"\n"1"\t5\t"a"\n"2"\t6\t"b"\n', {"V1": [1, 2], "x": [5, 6], "g": ["a", "b"]}),
        ('"x","g"\n1,"EU"\n2,NA\n', {"x": [1, 2], "g": ["EU", None]}),
        ("y,x\n1,2\nNA,NA\n,\n", {"y": [1, None], "x": [2, None]}),
        ("y,x,z\n1,2,3\n0,4\n", {"y": [1, 0], "x": [2, 4], "z": [3, None]}),
        ('y,g\n1,"a\nb"\n0,5" nail\n', {"y": [1, 0], "g": ["a\nb", '5" nail']}),
        ("y,g\n1,a;b\n0,c;d\n", {"y": [1, 0], "g": ["a;b", "c;d"]}),
        ("op,n\nPart,3\nNo,4\nTotal,9\n", {"op": ["Part", "No", "Total"], "n": [3, 4, 9]}),
        ('"","x"\n"1",5\n"2",6\n', {"V1": [1, 2], "x": [5, 6]}),
        ('"","1","2"\n"a",5,6\n"b",6,7\n', {"V1": ["a", "b"], "1": [5, 6], "2": [6, 7]}),
        (",x\na,b\nc,d\n", {"V1": ["a", "c"], "x": ["b", "d"]}),
        ("g,1990,2000\na,1,2\nb,3,4\n", {"g": ["a", "b"], "1990": [1, 3], "2000": [2, 4]}),
        ("y,g\ny,a\nn,b\n", {"y": ["y", "n"], "g": ["a", "b"]}),
        ('x\n1\n""\n\n2\n\n', {"x": [1, None, None, 2]}),
        ("dose\n10 mg\n20 mg\n30 mg\n", {"dose": ["10 mg", "20 mg", "30 mg"]}),
        ("name\nAl Bo\nCy Do\nEd Fo\n", {"name": ["Al Bo", "Cy Do", "Ed Fo"]}),
        ("n,g,h\n,Reply,Reply\n1,a,b\n2,a,c\n", {"n": [1, 2], "g": ["a", "a"], "h": ["b", "c"]}),
        ("y,g\n1,'a'\n0,NA\n1,'b'\n", {"y": [1, 0, 1], "g": ["a", None, "b"]}),
        ("n,x,g\n,Open,Reply\n1,5,b\n2,6,c\n", {"n": [1, 2], "x": [5, 6], "g": ["b", "c"]}),
        ("User,lab\n\ny,x\n1,2\n0,3\n", {"y": [1, 0], "x": [2, 3]}),
        ("y,x\n\nyes/no,mg\n1,2\n0,3\n1,4\n", {"y": [1, 0, 1], "x": [2, 3, 4]}),
        ('"","V1"\n"1",5\n"2",6\n', {"V1_": [1, 2], "V1": [5, 6]}),
        ("y,g\n1,€\n0,ü\n", {"y": [1, 0], "g": ["€", "ü"]}),
    ],
)
def test_layouts(contents, saved, content, expected):
    assert contents(saved(content)) == expected


@pytest.mark.parametrize("first", ["a,n.d.,n.d.,n.d.", "a,BLQ,ND,NQ", "a,low,,", "a,,haemolysed,"])
def test_a_first_row_of_strays_is_not_taken_for_units(saved, first):
    data = read(saved(f"g,x,z,w\n{first}\nb,1,2,3\nc,3,4,5\nd,5,6,7\n"))
    assert data.g.tolist() == list("abcd")


@pytest.mark.parametrize("last", ["", "0\n"])
def test_a_very_long_cell(saved, last):
    limit = csv.field_size_limit()
    data = read(saved(f"y,shape\n1,a\n0,{'b' * 200_000}\n1,c\n{last}"))
    assert data["shape"].str.len().tolist()[:3] == [1, 200_000, 1]
    assert csv.field_size_limit() == limit


def test_parsing_options(contents, saved):
    assert contents(read(saved("1,2\n3,4\n"), header=0)) == {"V1": [1, 3], "V2": [2, 4]}
    assert contents(read(saved("a,b\n1,2\n3,4\n"), header=2)) == {"1": [3], "2": [4]}
    assert contents(read(saved("a:b\n1:2\n"), separator=":")) == {"a": [1], "b": [2]}
    assert list(read(saved("x,x,x_1\n1,2,3\n"), duplicates="number")) == ["x_2", "x_3", "x_1"]
    assert contents(read(saved(CLEAN.encode("utf-16-le")), encoding="utf-16-le")) == EXPECTED
    assert read(saved("y,g\n1,東京\n".encode("shift_jis")), encoding="shift_jis").g[0] == "東京"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (HEAD, {}, "no rows"),
        ("1,2\n3,4\n", {}, "header=0"),
        ("ill,low\nwell,high\nill,high\nwell,low\n", {}, "header=0"),
        ("a,1999,2001\nb,2003,2004\nc,2001,2008\n", {}, "header=0"),
        (CLEAN.encode("utf-16-le"), {}, "encoding='utf-16-le'"),
        (CLEAN + "Paris, France,1,2\n", {}, "more cells.*'Paris'"),
        ("y,x\n1,2,5\n0,3,5\n", {}, "more cells"),
        ('y,g\n1,a\n0,"b\n1,c\n0,d\n', {}, "Line 3 .* quote"),
        (bytes(range(256)), {}, "is not text"),
        (b"PK\3\4 cut short", {}, "cannot be read"),
        (CLEAN, {"encoding": "ascii"}, "encoding='ascii'"),
        (CLEAN, {"encoding": "nonesuch"}, "encoding='nonesuch'"),
        (CLEAN, {"sheet": "a"}, "sheet= does not apply"),
        (CLEAN, {"text": "sit"}, "not a column.*'site'"),
        (CLEAN, {"dates": "us"}, "'dmy'"),
        (CLEAN, {"separator": ";;"}, "separator="),
        (CLEAN, {"header": 40}, "header=40"),
    ],
)
def test_refusals(saved, content, options, message):
    with pytest.raises(GlmReportError, match=message) as refusal:
        read(saved(content), **options)
    assert "\n" not in str(refusal.value)


def test_wrong_paths(saved):
    folder = saved(CLEAN).parent
    for path, message in {
        folder / "dta.csv": "Did you mean 'data.csv'",
        folder: "is a folder",
        saved("", "a.rds"): "not read",
        saved("plain", "a.csv.gz"): "cannot be read",
        saved("plain", "a.dta"): "cannot be read",
        saved("plain", "a.parquet"): "cannot be read",
    }.items():
        with pytest.raises(GlmReportError, match=message):
            read(path)


@pytest.mark.parametrize("last", ["", "N/A,2.5,a\n", ",,\n"])
def test_a_large_file(saved, last):
    random = np.random.default_rng(0)
    rows = 200_000
    table = pd.DataFrame(
        {"x": random.normal(size=rows), "k": random.integers(9, size=rows), "g": "a"}
    )
    data = read(saved(table.to_csv(index=False) + last))
    assert len(data) == rows + ("N/A" in last)
    pd.testing.assert_frame_equal(data[:rows], table, check_dtype=False, check_exact=True)
    data.loc[0, ["x", "k", "g"]] = [1.0, 2, "b"]
    assert as_frame(data).column("g").levels == ("a", "b")


@pytest.mark.parametrize("name", ["MASS/birthwt", "carData/TitanicSurvival", "datasets/airquality"])
def test_public_data_survive_a_european_export(contents, saved, name):
    table = dataset(name)
    export = "Study, 2024\n\n" + table.to_csv(index=False, sep=";", decimal=",", na_rep="NA")
    assert contents(saved(export)) == contents(table)


def test_utf8_is_never_taken_for_windows_text(tmp_path):
    rng, path = random.Random(0), tmp_path / "data.csv"
    words = ["Größe", "µg/L", "é", "São°C", "±", "naïve", "€", "ø", "男", "Łódź", "×", "male"]
    for _ in range(150):
        labels = rng.choices(words, k=rng.choice([1, 2, 5]))
        path.write_text("n,label\n" + "".join(f"1,{word}\n" for word in labels), encoding="utf-8")
        assert read(path, text="label")["label"].tolist() == labels
