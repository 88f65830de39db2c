import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset

import glmreport as gr

BIRTHS = dataset("MASS/birthwt")


def test_the_fitted_rows_are_apparent_even_when_passed_as_new():
    fit = gr.glm("low ~ age + lwt", BIRTHS)
    assert fit.roc(BIRTHS[::-1].reset_index()).kind == "apparent"
    assert fit.roc(BIRTHS.assign(age=BIRTHS.age + 1)).kind == "validated"
    assert fit.roc(BIRTHS.assign(low=BIRTHS.low[::-1].to_numpy())).kind == "validated"


@given(st.integers(0, 10**6), st.sampled_from(["higher", "lower"]))
def test_a_printed_cutoff_gives_its_own_table(seed, direction):
    data = BIRTHS.sample(100, random_state=seed)
    risks = gr.glm("low ~ smoke + lwt", data).fitted
    curve = gr.roc(data.low, risks if direction == "higher" else -risks, direction=direction)
    best = curve.best_cutoff(samples=0)
    again = curve.at(float(best.condition.split()[-1]))
    assert (again.tp, again.fp) == (best.tp, best.fp)


def test_delong_is_refused_for_every_kind_of_nesting():
    gaps = BIRTHS.assign(lwt=BIRTHS.lwt.where(BIRTHS.index > 4))
    big = gr.glm("low ~ poly(age, 2) + lwt", gaps).roc()
    for small in (gr.glm("low ~ age", gaps).roc(), gr.roc("low ~ age", gaps)):
        with pytest.raises(gr.GlmReportError, match="Demler"):
            gr.compare_roc(small, big, paired=True)
