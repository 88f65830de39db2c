"""glmreport beside its peers: `python benchmarks/peers.py [WORKLOAD ...]`.

Each contender runs in a fresh process, once with one thread and once with every core, and keeps
its better time. A workload whose answers disagree stops the run.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import workloads
from measuring import measure

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Workload:
    shape: tuple  # the arguments of `make`
    ours: str
    peers: tuple  # functions in workloads.py, or "R:" and a contender in peers.R
    target: float
    tolerance: float = 1e-5
    calls: int = 1
    make: Callable = workloads.make_data


GLUM = ("glum", "glum_formula", "glum_formula_with_ses")
FITTERS = ("scikit_learn", *GLUM, "statsmodels", "R:fastglm", "R:glm")
WORKLOADS = {
    "logit": Workload((1_000_000, 20), "our_fit", FITTERS, 5),
    "probit": Workload(
        (1_000_000, 20), "our_probit", ("statsmodels_probit", "R:fastglm_probit"), 8
    ),
    "factors": Workload(
        (500_000, 10, (50, 200)),
        "our_fit",
        ("scikit_learn_sparse", *GLUM, "R:fastglm"),
        4,
    ),
    "small": Workload((500, 8), "our_small_fit", ("statsmodels",), 5, calls=200),
    "small-r": Workload((500, 8), "our_small_fit", ("R:glm",), 1, calls=200),
    "small-fastglm": Workload((500, 8), "our_small_fit", ("R:fastglm",), 2, calls=200),
    # Folds and samples differ from the peers', and rms only approximates each step.
    "lasso": Workload((20_000, 100), "our_lasso", ("R:glmnet_cv",), 3, 5e-2),
    "selection": Workload((2_000, 15), "our_selection", ("R:rms_backward",), 3, 5e-3),
    "ordinal": Workload(
        (200_000, 20, 5, True), "our_ordinal", ("R:rms_lrm",), 15, make=workloads.make_levels
    ),
    "multinomial": Workload(
        (200_000, 20, 4, False),
        "our_multinomial",
        ("scikit_learn_multinomial", "scikit_learn_multinomial_lbfgs", "statsmodels_multinomial"),
        5,
        make=workloads.make_levels,
    ),
    "conditional": Workload(
        (20_000, 10, 5), "our_fit", ("R:survival_clogit",), 5, make=workloads.make_sets
    ),
    "zero-inflated": Workload(
        (200_000, 10),
        "our_zero_inflated",
        ("statsmodels_zero_inflated", "R:pscl_zeroinfl"),
        10,
        1e-3,
        make=workloads.make_zeros,
    ),
    # These two draw different random splits from their peers', so they agree less closely.
    "folds": Workload((100_000, 20), "our_folds", ("scikit_learn_folds",), 10, 1e-3),
    "bootstrap": Workload((2_000, 12), "our_bootstrap", ("R:rms_validate",), 20, 2e-3),
    "imputation": Workload(
        (5_000, 12, 6),
        "our_imputation",
        ("R:Hmisc_aregImpute", "R:mice_pool"),
        3,
        0.05,  # their draws differ
        make=workloads.make_gaps,
    ),
    "leave-one-out": Workload((2_000, 12), "our_leave_one_out", ("R:fastglm_loop",), 10),
    "terms": Workload((100_000, 20), "our_term_tests", ("R:drop1",), 20),
    "profile": Workload((100_000, 20), "our_profile", ("R:confint",), 20),
    "auc": Workload((5_000_000, 1), "our_auc", ("scikit_learn_auc", "R:pROC"), 4),
    "csv": Workload((1_000_000, 20), "our_csv", ("pandas_csv",), 1.5, make=workloads.make_csv),
}


def run_contender(name, path, calls):
    """In a process of its own. A first call on a few rows pays for the imports."""
    data, work = pd.read_pickle(path), getattr(workloads, name)
    work(data[: max(500, len(data) // 10)])
    result = measure(lambda: work(data), int(calls))
    print(json.dumps(result | {"answer": list(map(float, result["answer"]))}))


def best_of_thread_counts(name, folder, calls):
    if name.startswith("R:"):
        command = ["Rscript", HERE / "peers.R", name[2:], folder / "data.rds"]
    else:
        command = [sys.executable, __file__, "--contender", name, folder / "data.pickle"]
    results = []
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        output = subprocess.check_output([*command, str(calls)], env=os.environ | limits)
        results.append(json.loads(output) | {"threads": threads})
    return min(results, key=lambda result: result["seconds"])


def save(data, folder, for_r):
    data.to_pickle(folder / "data.pickle")
    if for_r:
        import pyreadstat

        pyreadstat.write_dta(
            data.astype({g: object for g in data if g[0] == "g"}), folder / "d.dta"
        )
        script = (
            "d <- as.data.frame(haven::zap_formats(haven::read_dta('d.dta')));"
            "d[] <- lapply(d, function(x) if (is.character(x)) factor(x) else x);"
            "saveRDS(d, 'data.rds', compress = FALSE)"
        )
        subprocess.run(["Rscript", "-e", script], cwd=folder, check=True)


def compare(title, workload):
    with tempfile.TemporaryDirectory() as scratch:
        for_r = any(peer.startswith("R:") for peer in workload.peers)
        save(workload.make(*workload.shape), Path(scratch), for_r)
        results = {
            name: best_of_thread_counts(name, Path(scratch), workload.calls)
            for name in (workload.ours, *workload.peers)
        }
    ours = results[workload.ours]
    ratio = min(results[peer]["seconds"] for peer in workload.peers) / ours["seconds"]
    verdict = "met" if ratio >= workload.target else "NOT MET"
    print(
        f"\n{title} {workload.shape}: {ratio:.1f}x the fastest, target {workload.target}x {verdict}"
    )
    for name, result in results.items():
        print(
            f"  {name:22}{1000 * result['seconds']:11.2f} ms{result['memory']:8.0f} MB"
            f"{result['seconds'] / ours['seconds']:8.1f}x  threads: {result['threads']}",
            flush=True,
        )
        tolerance = workload.tolerance
        np.testing.assert_allclose(result["answer"], ours["answer"], tolerance, tolerance / 10)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--contender"]:
        run_contender(*sys.argv[2:])
    else:
        for title in sys.argv[1:] or WORKLOADS:
            compare(title, WORKLOADS[title])
