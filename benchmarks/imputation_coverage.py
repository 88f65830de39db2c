"""Bias and coverage of multiple imputation where values are missing at random."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import glmreport as gr

ROWS = 500
KNOTS = "knots = c(-0.5, 0.5), Boundary.knots = c(-2, 2)"


@dataclass(frozen=True)
class Setting:
    terms: str
    coefficients: dict[str, float]  # of the true model; the others are 0
    family: str = "gaussian"
    is_skewed: bool = False  # whether x is lognormal
    is_ordered: bool = False  # whether g has proportional odds, which no multinomial model has


SETTINGS = {
    "linear": Setting("x + z + g", {"x": 0.7, "z": 0.4, "g[b]": 0.5, "g[c]": -0.5}),
    "logistic": Setting("x + z + g", {"x": 0.7, "z": 0.4, "g[b]": 0.5, "g[c]": -0.5}, "binomial"),
    "poisson": Setting("x + z + g", {"x": 0.4, "z": 0.2, "g[b]": 0.3, "g[c]": -0.3}, "poisson"),
    "interaction": Setting("x * z", {"x": 0.5, "z": 0.4, "x:z": 0.7}),
    "logistic_interaction": Setting(
        "x * g + z", {"x": 0.4, "g[b]": 0.5, "x:g[b]": 0.8}, "binomial"
    ),
    "quadratic": Setting("x + I(x^2) + z", {"x": 0.5, "I(x^2)": 0.7, "z": 0.4}),
    "skewed": Setting("log(x) * z", {"log(x)": 0.8, "z": 0.4, "log(x):z": 0.3}, is_skewed=True),
    "tail": Setting("x * z", {"x": 0.5, "z": 0.4, "x:z": 0.3}, is_skewed=True),
    "ordered": Setting(
        "x + z + g", {"x": 0.7, "z": 0.4, "g[b]": 0.5, "g[c]": 1.0}, is_ordered=True
    ),
    "spline": Setting(f"ns(x, {KNOTS}) + z", {"1": 1.5, "2": 2.0, "3": -0.5, "z": 0.4}),
}
OUTCOMES: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "gaussian": lambda rng, eta: rng.normal(eta),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
}


def simulate(setting: Setting, seed: int, rows: int = ROWS) -> tuple[pd.DataFrame, pd.Series]:
    """A third of x and a fifth of g are missing, more often where the outcome is high."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    x = 0.5 * z + np.sqrt(0.75) * rng.normal(size=rows)
    g = (np.outer(x, [0, 0.4, -0.4]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    if setting.is_ordered:
        g = np.digitize(1.5 * x + rng.logistic(size=rows), [-1, 1])
    x = np.exp(x) if setting.is_skewed else x
    data = pd.DataFrame({"x": x, "z": z, "g": np.array(list("abc"))[g], "y": rng.normal(size=rows)})
    matrix = gr.glm(f"y ~ {setting.terms}", data, family="gaussian").model_matrix()
    names = [label[-2] if label.startswith("ns(") else label for label in matrix.columns]
    truth = pd.Series([setting.coefficients.get(name, 0.0) for name in names], matrix.columns)
    y = data["y"] = OUTCOMES[setting.family](rng, np.asarray(matrix) @ truth.to_numpy())
    high = (y - y.mean()) / y.std()
    data["x"] = data["x"].mask(rng.random(rows) < expit(-0.8 + 0.8 * high - 0.4 * z))
    data["g"] = data["g"].mask(rng.random(rows) < expit(-1.5 + 0.5 * high))
    return data, truth


def study(name: str, samples: int, missing: object = "impute", rows: int = ROWS) -> pd.DataFrame:
    """For each coefficient: its bias, that in standard deviations of the estimate, and coverage."""
    setting, errors, covered = SETTINGS[name], [], []
    for seed in range(samples):
        data, truth = simulate(setting, seed, rows)
        table = gr.glm(f"y ~ {setting.terms}", data, family=setting.family, missing=missing).table()
        errors.append(table["estimate"] - truth)
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
    found = pd.DataFrame(errors)
    columns = {"truth": truth, "bias": found.mean(), "in_sds": found.mean() / found.std()}
    return pd.DataFrame(columns | {"coverage": pd.DataFrame(covered).mean()})


def prediction_data(seed: int, rows: int, slope: float) -> pd.DataFrame:
    """Five correlated predictors, of which three lack a fifth of their values."""
    rng = np.random.default_rng(seed)
    x = 0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, 5))
    y = rng.binomial(1, expit(slope * (x[:, 0] + x[:, 1] - x[:, 3]) - 0.5))
    x[:, :3][rng.random((rows, 3)) < expit(x[:, [4]] - 1.6)] = np.nan
    return pd.DataFrame(x, columns=list("abcde")).assign(y=y)


def validation_study(samples: int, slope: float, rows: int = 300) -> pd.DataFrame:
    """Cross-validation's estimates, against each model's performance on very many new rows."""
    population, estimates, truths = prediction_data(10**6, 20_000, slope), [], []
    for seed in range(samples):
        fit = gr.glm(
            "y ~ .", prediction_data(seed, rows, slope), missing=gr.Impute(5, iterations=4)
        )
        estimates.append(fit.cross_validate(5, repeats=1).table().loc[["auc", "brier"]])
        risks = fit.predict(population)
        brier = ((risks - population["y"]) ** 2).mean()
        truths += [gr.roc(population["y"], risks).auc, brier]
    found = pd.concat(estimates).assign(truth=truths)
    found["coverage"] = (found["lower"] < found["truth"]) & (found["truth"] < found["upper"])
    return found[["estimate", "truth", "coverage"]].groupby(level=0).mean()


if __name__ == "__main__":
    slopes = {"noise": 0.0, "signal": 0.8}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=[*SETTINGS, *slopes])
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--m", type=int, help="imputations; by default glmreport's own")
    args = parser.parse_args()
    for chosen in args.settings:
        if chosen in slopes:
            result = validation_study(args.samples, slopes[chosen])
        else:
            result = study(chosen, args.samples, gr.Impute(args.m))
        print(f"\n{chosen}\n{result.round(3).to_string()}", flush=True)
