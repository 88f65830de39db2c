"""The benchmark's data, and each workload as glmreport and its Python peers would run it.

Every contender starts from a formula and a DataFrame, and returns numbers by which the answers
are checked against each other. Peers import their libraries when called, so that the memory of
one contender's process is its own.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

SCRATCH = tempfile.TemporaryDirectory()
# Ready made, as R's is, since listing a frame's names takes a twentieth of so small a fit.
SMALL_FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(8))


def make_data(rows, numeric, levels=(), seed=0):
    """Correlated normal predictors, factors with the given numbers of levels, about 30% events."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=rows)
    data = {f"x{j}": 0.85 * rng.normal(size=rows) + 0.5 * shared for j in range(numeric)}
    eta = sum((-1) ** j * column for j, column in enumerate(data.values())) / np.sqrt(numeric) - 1
    for j, count in enumerate(levels):
        codes = rng.integers(count, size=rows)
        data[f"g{j}"] = pd.Categorical.from_codes(codes, [f"l{k:03}" for k in range(count)])
        eta += rng.normal(0, 0.3, count)[codes]
    return pd.DataFrame({"y": (rng.logistic(size=rows) < eta).astype(int), **data})


def make_levels(rows, numeric, count, ordered):
    """The same predictors, and an outcome with `count` levels, in order or not."""
    data, rng = make_data(rows, numeric), np.random.default_rng(1)
    eta = data.iloc[:, 1:].to_numpy() @ rng.normal(0, 0.2, (numeric, count))
    if not ordered:
        return data.assign(y=(eta + rng.gumbel(size=eta.shape)).argmax(axis=1))
    latent = eta[:, 0] + rng.logistic(size=rows)
    return data.assign(y=np.digitize(latent, np.linspace(-1.5, 1.5, count - 1)))


def make_sets(sets, numeric, size):
    """Matched sets with one case each, in a column `set`."""
    data, rng = make_data(sets * size, numeric), np.random.default_rng(1)
    eta = (data.iloc[:, 1:].to_numpy() @ rng.normal(0, 0.3, numeric)).reshape(sets, size)
    cases = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    y = (np.arange(size) == cases[:, None]).ravel().astype(int)
    return data.assign(y=y, set=np.arange(sets * size) // size)


def make_zeros(rows, numeric):
    """Negative binomial counts, about 30% of them made zeros. Both parts use every column."""
    data, rng = make_data(rows, numeric), np.random.default_rng(1)
    mean = np.exp(1 + data.iloc[:, 1:].to_numpy() @ rng.normal(0, 0.15, numeric))
    return data.assign(y=(1 - data.y) * rng.poisson(mean * rng.gamma(2, 0.5, rows)))


def make_gaps(rows, numeric, incomplete):
    """A tenth of the values are missing in each of the first columns."""
    data, rng = make_data(rows, numeric), np.random.default_rng(1)
    names = data.columns[1 : 1 + incomplete]
    return data.assign(**{name: data[name].mask(rng.random(rows) < 0.1) for name in names})


def make_csv(rows, numeric):
    """A frame that holds the path of a file with four decimals."""
    path = Path(SCRATCH.name, "data.csv")
    make_data(rows, numeric).to_csv(path, index=False, float_format="%.4f")
    return pd.DataFrame({"path": [str(path)]})


def formula_for(data):
    return "y ~ " + " + ".join(data.columns[1:]).replace("set", "strata(set)")


def fit(data, formula=None, **options):
    import glmreport as gr

    return gr.glm(formula or formula_for(data), data, **options)


def design(data, **options):
    import formulaic

    x = formulaic.model_matrix(" + ".join(data.columns[1:]), data, **{"output": "numpy"} | options)
    return x.__wrapped__, data.y.to_numpy()


def logistic_regression():
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf, solver="newton-cholesky", fit_intercept=False, tol=1e-8)


def our_fit(data, **options):
    model = fit(data, **options)
    assert np.isfinite(model.se.to_numpy()).all()
    return model.coef.to_numpy()[:3]


def our_small_fit(data):
    return our_fit(data, formula=SMALL_FORMULA)


def our_probit(data):
    return our_fit(data, link="probit")


def scikit_learn(data, **options):
    return logistic_regression().fit(*design(data, **options)).coef_[0, :3]


def scikit_learn_sparse(data):
    return scikit_learn(data, output="sparse")


def statsmodels(data, kind="Logit"):
    import statsmodels.api as sm

    x, y = design(data)
    model = getattr(sm, kind)(y, x, check_rank=False).fit(disp=False)
    assert np.isfinite(model.bse).all()
    return model.params[:3]


def statsmodels_probit(data):
    return statsmodels(data, "Probit")


def glum(data, formula=None, errors=False):
    """From the frame's own columns unless given a formula, and without SEs unless asked."""
    from glum import GeneralizedLinearRegressor

    options = {"family": "binomial", "alpha": 0, "drop_first": True, "gradient_tol": 1e-6}
    options |= {"formula": formula, "robust": False, "expected_information": True}
    given = (data,) if formula else (data.drop(columns="y"), data.y)
    model = GeneralizedLinearRegressor(**options).fit(*given, store_covariance_matrix=errors)
    return [model.intercept_, *model.coef_[:2]]


def glum_formula(data):
    return glum(data, formula_for(data))


def glum_formula_with_ses(data):
    return glum(data, formula_for(data), errors=True)


def our_ordinal(data):
    return our_fit(data, family="ordinal")


def our_multinomial(data):
    return our_fit(data, family="multinomial")


def scikit_learn_multinomial(data, solver="newton-cholesky"):
    coef = logistic_regression().set_params(solver=solver).fit(*design(data)).coef_
    return (coef[1] - coef[0])[:3]


def scikit_learn_multinomial_lbfgs(data):
    return scikit_learn_multinomial(data, "lbfgs")


def statsmodels_multinomial(data):
    return statsmodels(data, "MNLogit")[:, 0]


def our_zero_inflated(data):
    return our_fit(data, family="negative_binomial", zero_inflation="~ .")


def statsmodels_zero_inflated(data):
    import statsmodels.api as sm

    x, y = design(data)
    model = sm.ZeroInflatedNegativeBinomialP(y, x, x).fit(maxiter=500, disp=False)
    assert np.isfinite(model.bse).all()
    return model.params[x.shape[1] :][:3]


def our_imputation(data):
    import glmreport as gr

    return our_fit(data, missing=gr.Impute(20))


def our_folds(data):
    return [fit(data).cross_validate(10, repeats=5).table().estimate["auc"]]


def scikit_learn_folds(data):
    from joblib import parallel_config
    from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
    from threadpoolctl import threadpool_info

    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0)
    jobs = max(pool["num_threads"] for pool in threadpool_info())
    model = logistic_regression().set_params(tol=1e-6)
    with parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1):
        return [cross_val_score(model, *design(data), cv=folds, scoring="roc_auc").mean()]


def our_leave_one_out(data):
    return [fit(data).cross_validate(leave_out=1).table().estimate["brier"]]


def our_bootstrap(data):
    return [fit(data).bootstrap(1000).table().estimate["auc"]]


def our_lasso(data):
    return fit(data, penalty="lasso").coef.to_numpy()[:3]


def our_selection(data):
    return [fit(data, select="backward").bootstrap(200).table().estimate["auc"]]


def our_term_tests(data):
    return fit(data).anova().table().statistic.to_numpy()[:3]


def our_profile(data):
    return fit(data).table("profile").lower.to_numpy()[:3]


def our_auc(data):
    import glmreport as gr

    curve = gr.roc("y ~ x0", data)
    assert curve.ci()[0] < curve.auc
    return [curve.auc]


def scikit_learn_auc(data):
    from sklearn.metrics import roc_auc_score

    return [roc_auc_score(data.y, data.x0)]


def our_csv(data):
    import glmreport as gr

    return gr.read(data.path[0]).iloc[-1]


def pandas_csv(data):
    return pd.read_csv(data.path[0]).iloc[-1]
