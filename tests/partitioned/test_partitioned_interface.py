"""What a kind of model needs on partitions, and what new data are."""

import numpy as np
import pandas as pd
import pytest

import glmreport as gr
from glmreport.engine.algebra import gram
from glmreport.kinds.glm.estimator import Glm
from glmreport.model import Estimator
from glmreport.partitioned import fit_partitions

FORMULA = "y ~ x + z + g"


class InMemoryOnly(Estimator):
    arguments = property(lambda self: {})

    def fit(self, sample):
        raise NotImplementedError


class BuiltOnGlm(Glm):
    pass


class LeastSquares(InMemoryOnly):
    def fit_partitions(self, data):
        rows = data.prepare(self.recipe)[0].rows
        return np.linalg.solve(gram(rows), rows.total(lambda b: (b.x.sums(b.y),))[0])


def test_an_estimator_is_refused_before_any_pass_unless_it_opts_in(data, parts, passes):
    plain = gr.glm(FORMULA, data)._model.estimator
    for estimator in (InMemoryOnly(plain.recipe), BuiltOnGlm(plain.recipe, plain.family)):
        with pytest.raises(gr.GlmReportError, match="not offered on partitioned data"):
            fit_partitions(lambda _, chosen=estimator: chosen, parts)
    assert passes() == 0


def test_another_kind_needs_only_sums(data, parts):
    fit = gr.glm("cost ~ x + g", data, family="gaussian")
    expected = np.linalg.lstsq(np.asarray(fit.model_matrix()), data.cost)[0]
    found = fit_partitions(lambda _: LeastSquares(fit._model.recipe), parts)
    np.testing.assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize("where", ["fit", "new", "both"])
def test_fitted_rows_do_not_pass_as_new(data, split, where):
    def placed(frame, side):
        return split(frame) if where in (side, "both") else frame

    old, fresh = data.iloc[:2400], data.iloc[2400:]
    fit = gr.glm(FORMULA, placed(old, "fit"))
    for size in (500, 2200):
        subset = fit.roc(placed(old.sample(size, random_state=0), "new"))
        assert subset.kind == "apparent"
        assert "no validation" in " ".join(subset.notes)
    half = fit.roc(placed(pd.concat([fresh, old.iloc[:600]]), "new"))
    assert half.kind == "validated"
    assert "About 50% of these observations" in " ".join(half.notes)
    redrawn = old.iloc[:900].assign(y=np.random.default_rng(0).binomial(1, 0.4, 900))
    curves = [fit.roc(placed(new, "new")) for new in (fresh, redrawn)]
    assert [curve.kind for curve in curves] == ["validated"] * 2
    assert "fitted to" not in " ".join(curves[0].notes)
    assert "cannot be told" in " ".join(curves[1].notes)  # as in memory: over half the rows match


@pytest.mark.parametrize("where", ["fit", "new", "both"])
def test_fitted_rows_that_share_their_predictors_do_not_pass_as_new(split, where):
    rng = np.random.default_rng(0)

    def study(rows, age):
        ages, weights = rng.normal([[age], [70]], [[10], [4]], (2, rows)).round()
        return pd.DataFrame({"age": ages, "kg": weights, "y": rng.logistic(50, 20, rows) < ages})

    def said(new):
        return " ".join(fit.roc(new if where == "fit" else split(new)).notes)

    old = study(4000, 50)
    fit = gr.glm("y ~ age + kg", old if where == "new" else split(old))
    assert "fitted to" in said(old[:3000])
    for age in (50, 70):
        assert "cannot be told" in said(pd.concat([old[:1500], study(1500, age)]))
        assert "fitted to" not in said(study(3000, age))


def test_fresh_rows_with_few_patterns_are_new(data, split):
    fit = gr.glm("y ~ g + flag", split(data.iloc[:2000]))
    assert fit.roc(split(data.iloc[2000:])).kind == "validated"


@pytest.mark.parametrize("as_category", [False, True])
def test_bands_in_text_are_sorted_by_their_numbers(data, split, as_category):
    bands = ["<5", "5-9", "10-19", "20-99", "100+"]
    # Each partition lacks some bands, and the first has only the last two.
    frame = data.assign(band=np.repeat(bands[::-1], len(data) // 5))
    parts = split(frame, (0.3, 0.7))
    if as_category:
        parts = parts.astype({"band": "category"})
    found = gr.glm("y ~ band", parts).coef
    odds = frame.groupby("band").y.mean()[bands].pipe(lambda p: np.log(p / (1 - p))).to_numpy()
    assert all(band in label for band, label in zip(bands[1:], found.index[1:], strict=True))
    np.testing.assert_allclose(found, [odds[0], *(odds[1:] - odds[0])], atol=1e-8)
