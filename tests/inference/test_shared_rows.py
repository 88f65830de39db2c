import pytest
from support import assert_agrees, dataset

import glmreport as gr

BIRTHS = dataset("MASS/birthwt")


@pytest.mark.parametrize("term", ["ns(lwt, 3)", "bs(lwt, 4)", "cut(lwt, 3)"])
def test_terms_learnt_from_the_data_stay_nested_when_rows_are_lost(term):
    gaps = BIRTHS.assign(age=BIRTHS.age.where(BIRTHS.index >= 10))
    formulas = f"low ~ {term}", f"low ~ {term} + age"
    small, big = (gr.glm(formula, BIRTHS[10:]) for formula in formulas)
    table = gr.compare(*(gr.glm(formula, gaps) for formula in formulas)).table()
    assert_agrees(table.statistic.iloc[1], small.deviance - big.deviance)


def test_different_clusters_are_refused():
    with pytest.raises(gr.GlmReportError, match="different clusters"):
        gr.compare(
            gr.glm("low ~ age", BIRTHS, cluster="ftv"),
            gr.glm("low ~ age + lwt", BIRTHS, cluster="age"),
        )
