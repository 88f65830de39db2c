import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests
from support import assert_agrees, dataset

import glmreport as gr


@pytest.fixture(scope="module")
def pima():
    return dataset("MASS/Pima.tr2")


def test_each_pair_uses_all_the_rows_that_it_shares(pima):
    curves = gr.roc("type ~ glu + bp + skin", pima)
    assert [curve.source.rows_dropped for curve in curves] == [0, 13, 98]
    for test in curves.comparisons:
        both = pima.dropna(subset=list(test.names))
        (alone,) = gr.roc("type ~ " + " + ".join(test.names), both).comparisons
        assert_agrees(test.table(), alone.table(), 1e-12)
    table = curves.differences()
    assert_agrees(table.p_holm, multipletests(table.p, method="holm")[1])


def test_the_overall_test(pima):
    two = gr.roc("type ~ glu + age", pima)
    assert_agrees(two.overall.p, two.comparisons[0].p)
    assert_agrees(gr.roc("type ~ glu + age + log(age)", pima).overall, two.overall)
    groups = gr.roc("type ~ glu", pima, by=np.arange(300) % 3)
    auc, weights = groups.table().auc, groups.table().se ** -2
    cochran = weights @ (auc - np.average(auc, weights=weights)) ** 2
    assert_agrees(groups.overall[:2], [cochran, 2])


def test_scores_within_groups(pima):
    curves = gr.roc("type ~ glu + age", pima, by=pima.npreg > 2, direction={"age": "lower"})
    assert [test.paired for test in curves.comparisons] == [True, True, False, False]
    expected = gr.roc("type ~ age", pima[pima.npreg > 2], direction="lower")
    assert curves["age, group = True"].auc == expected.auc


def test_rows_are_paired_by_their_labels(pima):
    (expected,) = gr.roc("type ~ bp + skin", pima).comparisons
    first = gr.roc("type ~ bp", pima.dropna(subset="bp").sample(frac=1, random_state=0))
    second = gr.roc("type ~ skin", pima.sort_values("skin"))
    assert_agrees(gr.compare_roc(first, second, paired=True).table(), expected.table())


def test_different_people_cannot_be_paired(pima):
    curve = gr.roc("type ~ glu", pima)
    others = {
        "different lengths": gr.roc("type ~ age", pima[:200]),
        "different outcomes": gr.roc("type ~ age", pima, event="No"),
        "weights or clusters": gr.roc("type ~ age", pima, cluster="npreg"),
    }
    for message, other in others.items():
        with pytest.raises(gr.GlmReportError, match=message):
            gr.compare_roc(curve, other, paired=True)


def test_curves_without_a_variance():
    y = [0, 0, 0, 1, 1, 1]
    perfect, flat = gr.roc(y, range(6)), gr.roc(y, [1] * 6)
    assert gr.compare_roc(perfect, perfect, paired=True).p == 1
    untestable = gr.compare_roc(perfect, flat, paired=True)
    assert np.isnan(untestable.p)
    assert "no test" in untestable.notes[0]


@pytest.mark.parametrize("paired", [True, False])
def test_nested_models_are_refused_on_their_own_rows(pima, paired):
    small, big = gr.glm("type ~ glu", pima), gr.glm("type ~ I(glu / 18) + age", pima)
    for pair in ((small, big), (big, small)):
        with pytest.raises(gr.GlmReportError, match=r"gr\.compare.*validation"):
            gr.compare_roc(*(fit.roc() for fit in pair), paired=paired)
    new = dataset("MASS/Pima.te")
    assert 0 < gr.compare_roc(small.roc(new), big.roc(new), paired=paired).p < 1
    assert gr.compare_roc(small.roc(), gr.glm("type ~ age", pima).roc(), paired=paired).notes


def test_nesting_is_seen_through_missing_values(pima):
    small, big = gr.glm("type ~ glu", pima), gr.glm("type ~ glu + bmi", pima)
    with pytest.raises(gr.GlmReportError, match="nested"):
        gr.compare_roc(small.roc(), big.roc(), paired=True)
