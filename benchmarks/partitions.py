"""A logistic fit to Parquet files that are four times the workers' memory, against dask-glm.

    python benchmarks/partitions.py [--memory GB_PER_WORKER] [--times 4] [--folder PATH]

Each contender gets a fresh local cluster, starts from the folder, and is timed until it has the
coefficients. The peer is given the fewest Newton steps that reach our deviance, and gives no
standard errors. Passes are counted on the workers, as the bytes that they read over
the size of the files, so data that are spilled to disk and read back count too.
"""

import argparse
import logging
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import psutil
import pyarrow.parquet as pq
from distributed import Client, LocalCluster
from measuring import megabytes
from workloads import formula_for, make_data

import glmreport as gr

PREDICTORS = 20
ROW_BYTES = 8 * (PREDICTORS + 1)
SAME_DEVIANCE = 0.01  # a tenth of a standard error from the maximum


def write(folder, partitions, rows):
    def one(number):
        make_data(rows, PREDICTORS, seed=number).to_parquet(folder / f"part.{number}.parquet")

    missing = [n for n in range(partitions) if not (folder / f"part.{n}.parquet").exists()]
    dask.compute(*map(dask.delayed(one), missing))


def usage():
    """Of this worker: the bytes that it has read, its CPU seconds and its peak memory."""
    return psutil.Process().io_counters().read_chars, time.process_time(), megabytes("VmHWM")


@contextmanager
def cluster(options):
    settings = {"n_workers": options.workers, "threads_per_worker": 1, "host": "127.0.0.1"}
    settings |= {"dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(memory_limit=options.memory * 1e9, **settings) as local,
        Client(local) as client,
    ):
        client.run(exec, "import glmreport.partitioned, dask_glm.algorithms")
        yield client


def timed(client, folder, name, work, runs=1):
    """The answer and the best time. A first run also pays for the system's fresh memory."""
    size, times = sum(file.stat().st_size for file in folder.iterdir()), []
    for _ in range(runs):
        before, began = client.run(usage), time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - began)
        after = client.run(usage)
        read, cpu, _ = sum(np.subtract(after[key], before.get(key, 0)) for key in after)
        peak = max(each[2] for each in after.values())
        print(
            f"{name:32}{times[-1]:8.1f} s{cpu:8.1f} s of CPU{read / size:6.1f} passes"
            f"{peak:6.0f} MB a worker",
            flush=True,
        )
    return answer, min(times)


def arrays(folder):
    """By our own tuned reader, from one read of each file, with lengths that cost no pass."""
    frame = gr.read(folder).frame.assign(intercept=1.0)
    rows = pq.read_metadata(folder / "part.0.parquet").num_rows
    values = frame.to_dask_array(lengths=[rows] * frame.npartitions)
    return values[:, 1:], values[:, 0]


def peer(folder, solver, steps):
    from dask_glm import algorithms

    # Its defaults add passes to standardise the columns, which these do not need.
    fit = getattr(algorithms, solver)
    return np.asarray(fit(*arrays(folder), max_iter=steps, normalize=False, lamduh=0.0))


def deviance(folder, coef):
    x, y = arrays(folder)
    eta = x.dot(coef)
    return float((2 * (da.logaddexp(0, eta) - y * eta)).sum().compute())


def run(folder, options):
    partitions = int(
        np.ceil(options.times * options.workers * options.memory * 1e9 / ROW_BYTES / options.rows)
    )
    folder = folder / f"{partitions}x{options.rows}"
    folder.mkdir(parents=True, exist_ok=True)
    write(folder, partitions, options.rows)
    rows = partitions * options.rows
    print(
        f"{rows:,} rows by {PREDICTORS} predictors in {partitions} files, "
        f"{rows * ROW_BYTES / 1e9:.1f} GB; {options.workers} workers of {options.memory:g} GB"
    )
    formula = formula_for(make_data(1, PREDICTORS))
    with cluster(options) as client:
        fit, ours = timed(
            client,
            folder,
            "glmreport: fit, with SEs",
            partial(gr.glm, formula, folder),
            options.runs,
        )
        timed(client, folder, "glmreport: summary", lambda: str(fit))
        if options.all:
            for name in ("roc", "anova", "cross_validate"):
                timed(client, folder, f"glmreport: {name}()", getattr(fit, name))
    with cluster(options) as client:
        for steps in range(options.first_steps, 100):
            name = f"dask-glm: {options.solver}, max_iter={steps}"
            work = partial(peer, folder, options.solver, steps)
            coef, theirs = timed(client, folder, name, work)
            excess = deviance(folder, coef) - fit.deviance
            print(f"  its deviance is {excess:.2g} above ours")
            if excess <= SAME_DEVIANCE:
                for _ in range(options.runs - 1):
                    theirs = min(theirs, timed(client, folder, name, work)[1])
                print(f"glmreport is {theirs / ours:.1f} times as fast")
                break


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memory", type=float, default=1.0, help="GB for each worker")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--times", type=float, default=4, help="the data over the workers' memory")
    parser.add_argument("--rows", type=int, default=500_000, help="in each file")
    parser.add_argument("--folder", type=Path, help="keep the files here, for another run")
    parser.add_argument("--runs", type=int, default=2, help="of each fit; the best counts")
    parser.add_argument("--all", action="store_true", help="time roc, anova and cross_validate too")
    parser.add_argument("--solver", default="newton", choices=["newton", "lbfgs"])
    parser.add_argument("--first-steps", type=int, default=2, help="the least max_iter to try")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        run(options.folder or Path(temporary), options)


if __name__ == "__main__":
    main()
