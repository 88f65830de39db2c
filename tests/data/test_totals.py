"""Rows that sum up the others are never fitted, and observations are never taken for them."""

import numpy as np
import pandas as pd
import pytest

import glmreport as gr
from glmreport.data import as_frame, read
from glmreport.errors import GlmReportError

DOSES = "group,dose,dead,n\nA,0,1,20\nB,1,5,20\nC,2,9,20\nD,4,18,20\n"
RANDOM = np.random.default_rng(1)
PEOPLE = pd.DataFrame({"x": RANDOM.integers(20, 80, 30), "z": RANDOM.normal(10, 2, 30).round(1)})
IDS = {"text": [f"P{number}" for number in range(30)], "numbers": range(1, 31)}


def people(ids, **labels):
    table = PEOPLE.set_axis(pd.Index(IDS[ids], name="id"))
    rows = (f"{name},{PEOPLE.x.agg(s):.2f},{PEOPLE.z.agg(s):.2f}\n" for name, s in labels.items())
    return table.to_csv() + ",,\n" + "".join(rows)


@pytest.mark.parametrize(
    "content",
    [
        DOSES + "Overall,7,33,80\n",
        DOSES + "Total (n=30),,33,80\n",
        DOSES + "All sites,,33,80\n",
        DOSES + "Gesamtergebnis,,33,80\n",
        DOSES + "Total,,33,80\nSource:,WHO,,\n*estimated,,,\n",
        DOSES.replace("A,", "Total,,33,80\nA,"),
        DOSES.replace("C,", "Total,,6,40\nC,") + "Total,,27,40\n",
        DOSES.replace("C,", "AB Total,,6,40\nC,") + "CD Total,,27,40\nGrand Total,,33,80\n",
        DOSES + "Total,7,33,80\nMean,1.75,8.25,20\n",
    ],
)
def test_named_totals_are_left_out(contents, saved, content):
    assert "Left out" in as_frame(saved(content)).notes[-1]
    assert contents(saved(content)) == contents(saved(DOSES))


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize(
    "statistics",
    [
        {"Mean": "mean"},
        {"Mean": "mean", "SD": "std", "N": "count"},
        {"N": "count", "Min": "min", "Max": "max", "Median": "median"},
        {"Yhteensä": "sum"},
    ],
)
def test_closing_statistics_are_left_out(contents, saved, ids, statistics):
    assert contents(saved(people(ids, **statistics))) == contents(saved(people(ids)))


@pytest.mark.parametrize(
    ("content", "observations"),
    [
        (DOSES + "Yhteensä,7,33,80\n", 4),
        ("dose,dead,n\n0,1,20\n1,5,20\n2,9,20\n4,18,20\n7,33,80\n", 4),
        (DOSES.replace("C,", "Both,,6,40\nC,") + "Both,,27,40\n", 4),
        (people("numbers", **{"": "mean"}), 30),
        (people("text", **{"": "mean"}), 30),
        (people("text", Keskiarvo="mean", Hajonta="std"), 30),
    ],
)
def test_unnamed_summaries_need_an_answer(saved, content, observations):
    with pytest.raises(GlmReportError, match="summary_rows='drop'"):
        read(saved(content))
    assert len(read(saved(content), summary_rows="drop")) == observations
    assert len(read(saved(content), summary_rows="keep")) > observations


@pytest.mark.parametrize(
    "content",
    [
        DOSES + "Total,3,12,20\n",
        DOSES + "Max,4,18,20\n",
        "rating,x\nAverage,2\nGood,3\nPoor,1\nAverage,2\nAverage,2\n",
        "a,b,y\n-1,-1,3\n1,-1,5\n-1,1,4\n1,1,8\n0,0,5\n",
        "id,x\nPat A,1250\nPat B,900\nPat C,\n",
    ],
)
def test_observations_stay(saved, content):
    assert len(read(saved(content))) == content.count("\n") - 1


def test_small_counts_are_seldom_taken_for_totals(saved):
    random = np.random.default_rng(0)
    for _ in range(100):
        counts = random.poisson(1.0, (random.integers(8, 30), random.integers(2, 6)))
        table = pd.DataFrame(counts).add_prefix("species")
        assert len(read(saved(table.to_csv(index=False)))) == len(table)


def test_a_total_under_a_long_table(saved):
    table = pd.DataFrame({"site": "A", "n": np.arange(20_000) % 7, "k": np.arange(20_000) % 3})
    content = table.to_csv(index=False) + f"World,{table.n.sum()},{table.k.sum()}\n"
    assert len(read(saved(content))) == 20_000


def test_the_fit_is_that_of_the_observations(saved):
    fit = gr.glm("cbind(dead, n - dead) ~ dose", saved(DOSES + "Overall,7,33,80\n"))
    assert fit.coef.equals(gr.glm("cbind(dead, n - dead) ~ dose", saved(DOSES)).coef)
