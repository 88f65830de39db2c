"""Every feature at several sizes: `python benchmarks/wide.py [--rows N ...] [FEATURE ...]`.

Times are in milliseconds, from the formula and the frame, after a first call that is not timed.
`memory` instead measures the peak of a fit of 10 million rows.
"""

import argparse
import subprocess
import sys
import warnings
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from measuring import measure
from workloads import SCRATCH, formula_for, make_data, make_sets

import glmreport as gr

FOLDER = Path(SCRATCH.name)


class Case:
    """Data of one size. Small samples get fewer predictors, as they would in a study."""

    def __init__(self, rows):
        self.rows, self.rng = rows, np.random.default_rng(1)
        self.plain = make_data(rows, 20 if rows > 200 else 2, seed=1)
        self.formula = formula_for(self.plain)

    @cached_property
    def rich(self):
        rng, rows, data = self.rng, self.rows, self.plain
        sites = np.array([f"site {k}" for k in range(min(200, max(2, rows // 100)))])
        return data.assign(
            site=rng.choice(sites, rows),
            arm=rng.choice(["usual", "new", "both"][: 2 + (rows > 200)], rows),
            year=rng.integers(2000, 2025, rows),
            rare=(rng.logistic(size=rows) < data.x0 - 5) | (np.arange(rows) < 2),
            k=rng.negative_binomial(3, 1 / (1 + np.exp(data.x0 / 3))),
            size=rng.gamma(2, np.exp(data.x0 / 3)),
            n=rng.integers(1, 5, rows),
            gaps=data.x1.where(rng.random(rows) > 0.1),
            total=data.x0 + data.x1,
            flag=(data.y == 1) & (np.arange(rows) % max(rows // 200, 2) == 0),
            sure=data.x0 + data.x1 > 0,
            person=np.arange(rows) // 4,
            grade=np.digitize(data.x0 + rng.logistic(size=rows), [-1, 0, 1]),
            visits=rng.poisson(np.exp(1 + data.x0 / 3)) * (1 - data.y),
        )

    @cached_property
    def matched(self):
        return make_sets(self.rows // 5, self.plain.shape[1] - 1, 5)

    @cached_property
    def saved(self):
        return self.fit().save(FOLDER / f"model-{self.rows}.json")

    @cached_property
    def by_outcome(self):
        return self.plain.sort_values("y")

    @cached_property
    def wide(self):
        return make_data(self.rows, min(300, self.rows // 10))

    @cached_property
    def polars(self):
        return pl.from_pandas(self.plain)

    @cached_property
    def csv(self):
        path = FOLDER / f"data-{self.rows}.csv"
        self.polars.write_csv(path, float_precision=4)
        return path

    @cached_property
    def parquet(self):
        path = FOLDER / f"data-{self.rows}.parquet"
        self.polars.write_parquet(path)
        return path

    def fit(self, more="", outcome="y", **options):
        fit = gr.glm(outcome + self.formula[1:] + more, self.rich, **options)
        assert len(fit.se)
        return fit

    def ordinal(self):
        return self.fit(outcome="grade", family="ordinal")

    def mixed(self):
        return self.fit("+ (1 | site)")

    def command(self, *options):
        run(self.formula, self.csv, *options)


def run(*arguments):
    subprocess.run([sys.executable, "-m", "glmreport", *arguments], check=True, capture_output=True)


FEATURES = {
    "fit": lambda case: case.fit(),
    "summary": lambda case: str(case.fit()),
    "sorted": lambda case: gr.glm(case.formula, case.by_outcome),
    "rare-events": lambda case: case.fit(outcome="rare"),
    "300-columns": lambda case: gr.glm("y ~ .", case.wide),
    "text": lambda case: case.fit("+ site + arm"),
    "factor-interaction": lambda case: case.fit("+ site * arm"),
    "sum-contrasts": lambda case: case.fit("+ C(site, sum)"),
    "splines": lambda case: case.fit("- x0 - x1 + ns(x0, 3) + bs(x1, 4)"),
    "raw-years": lambda case: case.fit("+ year + I(year^2)"),
    "aliased": lambda case: case.fit("+ total"),
    "missing": lambda case: case.fit("- x1 + gaps"),
    "freq": lambda case: case.fit(freq="n"),
    "sampling-weights": lambda case: case.fit(sampling_weights="size"),
    "polars": lambda case: gr.glm(case.formula, case.polars),
    "cloglog": lambda case: case.fit(link="cloglog"),
    "log-binomial": lambda case: gr.glm("y ~ arm + I(x0 > 0)", case.rich, link="log"),
    "poisson": lambda case: case.fit(outcome="k", family="poisson"),
    "negative-binomial": lambda case: case.fit(outcome="k", family="negative_binomial"),
    "gaussian": lambda case: case.fit(outcome="size", family="gaussian"),
    "gamma": lambda case: case.fit(outcome="size", family="gamma", link="log"),
    "firth": lambda case: case.fit(method="firth"),
    "firth-summary": lambda case: str(case.fit(method="firth")),
    "quasi-separated": lambda case: case.fit("+ flag").coef,
    "quasi-separated-summary": lambda case: str(case.fit("+ flag")),
    "separated": lambda case: case.fit(outcome="sure").coef,
    "hc3": lambda case: case.fit(cov="HC3"),
    "clusters": lambda case: case.fit(cluster="person"),
    "survey": lambda case: case.fit(sampling_weights="size", survey_strata="arm"),
    "ordinal": lambda case: case.ordinal(),
    "proportional-odds": lambda case: case.ordinal().proportional_odds(),
    "multinomial": lambda case: case.fit(outcome="grade", family="multinomial"),
    "conditional": lambda case: gr.glm(formula_for(case.matched), case.matched).se,
    "zero-inflated": lambda case: case.fit("", "visits", family="poisson", zero_inflation="~ x0"),
    "hurdle": lambda case: case.fit("", "visits", family="negative_binomial", hurdle="~ x0"),
    "mixed": lambda case: case.mixed(),
    "mixed-slope": lambda case: case.fit("+ (x0 | site)"),
    "mixed-crossed": lambda case: case.fit("+ (1 | site) + (1 | year)"),
    "mixed-linear": lambda case: case.fit("+ (1 | person)", "size", family="gaussian"),
    "mixed-variances": lambda case: case.mixed().variances(),
    "lasso": lambda case: case.fit(penalty="lasso"),
    "ridge": lambda case: case.fit(penalty="ridge"),
    "select": lambda case: case.fit(select="backward"),
    "shrink": lambda case: case.fit(shrink=True),
    "impute": lambda case: case.fit("- x1 + gaps", missing="impute"),
    "predict": lambda case: case.fit().predict(case.plain, interval=True),
    "compare": lambda case: gr.compare(case.fit("- x0"), case.fit()),
    "anova": lambda case: case.fit().anova(),
    "anova-3": lambda case: case.fit("+ site + arm * x0").anova(3),
    "profile": lambda case: case.fit().table("profile"),
    "profile-levels": lambda case: case.fit("+ site").table("profile"),
    "contrasts": lambda case: case.fit("+ arm * x0").contrasts("arm").table(),
    "ratio-curve": lambda case: case.fit("- x0 + ns(x0, 3)").ratio_curve("x0").table(),
    "subgroups": lambda case: case.fit("+ arm").subgroups("arm", by="x0 > 0").table(),
    "dose": lambda case: case.fit().dose("x0").table(),
    "table-one": lambda case: str(gr.describe(case.plain, by="y")),
    "effects": lambda case: case.fit("+ arm * x0").marginal_effects(),
    "adjusted": lambda case: case.fit("+ arm * x0").adjusted_predictions("x0"),
    "influence": lambda case: case.fit().influence(),
    "roc": lambda case: case.fit().roc().ci(),
    "binormal": lambda case: gr.roc("y ~ x0", case.plain).binormal(),
    "best-cutoff": lambda case: str(gr.roc("y ~ x0", case.plain).best_cutoff("youden")),
    "compare-roc": lambda case: str(gr.roc("y ~ x0 + x1", case.plain)),
    "calibration": lambda case: str(case.fit().calibration()),
    "cross-validate": lambda case: case.fit().cross_validate().table(),
    "cross-validate-splines": lambda case: case.fit("- x0 + ns(x0, 3)").cross_validate().table(),
    "cross-validate-factors": lambda case: case.fit("+ site + arm").cross_validate().table(),
    "cross-validate-ordinal": lambda case: case.ordinal().cross_validate().table(),
    "cross-validate-mixed": lambda case: case.mixed().cross_validate().table(),
    "cross-validate-select": lambda case: case.fit(select="backward").cross_validate().table(),
    "added-value": lambda case: str(gr.added_value(case.fit("- x0"), case.fit())),
    "holdout": lambda case: case.fit().holdout().table(),
    "bootstrap-100": lambda case: case.fit().bootstrap(100).table(),
    "save": lambda case: case.fit().save(FOLDER / "model.json"),
    "load-predict": lambda case: gr.load(case.saved).predict(case.plain),
    "load-validate": lambda case: gr.load(case.saved).validate(case.plain).table(),
    "recalibrate": lambda case: gr.load(case.saved).recalibrate(case.plain, "slope"),
    "sql": lambda case: case.fit("+ site + arm").to_sql(),
    "nomogram": lambda case: case.fit().nomogram(),
    "read-csv": lambda case: gr.read(case.csv),
    "read-parquet": lambda case: gr.read(case.parquet),
    "report-html": lambda case: case.fit().report(FOLDER / "report.html"),
    "report-pdf": lambda case: case.fit().report(FOLDER / "report.pdf"),
    "report-word": lambda case: case.fit().report(FOLDER / "report.docx"),
    "report-ordinal": lambda case: case.ordinal().report(FOLDER / "report.html"),
    "report-mixed": lambda case: case.mixed().report(FOLDER / "report.html"),
    "command-summary": lambda case: case.command(),
    "command-html": lambda case: case.command("-o", FOLDER / "report.html"),
    "command-word": lambda case: case.command("-o", FOLDER / "report.docx"),
    "command-save": lambda case: case.command("--save", FOLDER / "model.json"),
    "command-score": lambda case: run("--model", case.saved, case.csv, "-o", FOLDER / "scores.csv"),
}


def milliseconds(feature, case):
    try:
        feature(case)  # pays for imports and for making the data
        return f"{1000 * measure(lambda: feature(case), runs=3, patience=4)['seconds']:,.1f}"
    except gr.GlmReportError:
        return "refused"


def memory(rows=10_000_000):
    case = Case(rows)
    gr.glm(case.formula, case.plain[:1000])
    for name in ("fit", "summary", "missing", "raw-years", "aliased"):
        assert len(case.rich)
        peak = measure(lambda name=name: FEATURES[name](case), runs=1)["memory"]
        columns = 21 + {"raw-years": 2, "aliased": 1}.get(name, 0)
        print(f"{name:12}{peak:8,.0f} MB = {peak / (rows * columns * 8 / 2**20):.2f} designs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("features", nargs="*")
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 2_000, 100_000, 1_000_000])
    args = parser.parse_args()
    warnings.simplefilter("ignore", gr.GlmReportWarning)
    if args.features == ["memory"]:
        memory()
    else:
        cases = [Case(rows) for rows in args.rows]
        print(f"{'rows':26}", *(f"{case.rows:>11,}" for case in cases))
        for name in args.features or FEATURES:
            times = [milliseconds(FEATURES[name], case) for case in cases]
            print(f"{name:26}", *(f"{time:>11}" for time in times), flush=True)
