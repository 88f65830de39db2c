import pickle

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from written_models import DATA

import glmreport as gr
from glmreport.sklearn import GlmClassifier, GlmRegressor

X = DATA[["x", "z"]]
UNPENALISED = LogisticRegression(C=1e12, tol=1e-10, solver="newton-cg")


@pytest.mark.parametrize(
    "y",
    [
        DATA["y"],
        DATA["y"] + 1,
        DATA["y"] == 1,
        DATA["y"].map({0: "well", 1: "ill"}),
        DATA["grade"],
        DATA["grade"].to_numpy(float),
        DATA["grade"].map(dict(enumerate("bZac"))),
    ],
)
def test_the_classifier_agrees_with_scikit_learns(y):
    own, theirs = GlmClassifier().fit(X, y), clone(UNPENALISED).fit(X, y)
    assert list(own.classes_) == list(theirs.classes_)
    np.testing.assert_allclose(own.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert list(own.predict(X)) == list(theirs.predict(X))


def test_columns_follow_the_classes_whatever_is_modelled():
    plain = GlmClassifier().fit(X, DATA["y"]).predict_proba(X)
    np.testing.assert_allclose(GlmClassifier(event=0).fit(X, DATA["y"]).predict_proba(X), plain)
    words = DATA["grade"].map(dict(enumerate("bdac")))
    ordinal = GlmClassifier(family="ordinal", order=list("bdac")).fit(X, words)
    wanted = gr.glm("grade ~ x + z", DATA, family="ordinal").predict(X)[["2", "0", "3", "1"]]
    np.testing.assert_allclose(ordinal.predict_proba(X), wanted)


@pytest.mark.parametrize("weights", [None, DATA["k"].to_numpy(), DATA["third"].to_numpy()])
def test_the_regressor_agrees_with_scikit_learns(weights):
    own, theirs = (m.fit(X, DATA["size"], weights) for m in (GlmRegressor(), LinearRegression()))
    np.testing.assert_allclose(own.predict(X), theirs.predict(X))


def test_in_a_pipeline_of_arrays():
    scores = [
        cross_val_score(make_pipeline(StandardScaler(), model), X, DATA["y"], scoring="roc_auc")
        for model in (GlmClassifier("~ x0 + x1"), UNPENALISED)
    ]
    np.testing.assert_allclose(*scores)


def test_a_search_over_formulas_and_options():
    grid = {"formula": ["~ g", "~ g + ns(x, 2) + z"], "link": ["logit", "probit"]}
    search = GridSearchCV(GlmClassifier(method="ml"), grid, scoring="neg_log_loss", cv=3)
    best = search.fit(DATA[["g", "x", "z"]], DATA["y"]).best_estimator_
    assert best.formula == grid["formula"][1]
    assert best.fit_.link == search.best_params_["link"]
    assert pickle.loads(pickle.dumps(best)).score(DATA, DATA["y"]) == best.score(DATA, DATA["y"])
    assert clone(best).get_params() == {"method": "ml", **search.best_params_}
    assert "GlmClassifier" in estimator_html_repr(search)


def test_refusals():
    with pytest.raises(NotFittedError):
        GlmClassifier().predict(X)
    for model, message in [(GlmRegressor("y ~ x"), "right side"), (GlmRegressor(lnk=1), "link=")]:
        with pytest.raises(gr.GlmReportError, match=message):
            model.fit(X, DATA["size"])
    with pytest.raises(gr.GlmReportError, match="no prediction"):
        GlmClassifier("~ gaps").fit(DATA, DATA["y"]).predict(DATA)


@pytest.mark.parametrize("score", ["x", "k"])
def test_the_ks_statistic(score):
    wanted = ks_2samp(*(rows[score] for _, rows in DATA.groupby("y")), method="asymp").statistic
    assert gr.roc(f"y ~ {score}", DATA).ks == pytest.approx(wanted)
