"""On worker processes of a cluster that these tests start themselves."""

import logging
import os

import dask
import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import glmreport as gr
from glmreport.cli import main

FORMULA = "y ~ ns(x, 3) + g + gappy"


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(
            2, threads_per_worker=1, worker_dashboard_address="127.0.0.1:0", **settings
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_cluster_gives_the_very_numbers_of_one_thread(client, data, folder):
    fit = gr.glm(FORMULA, folder, cluster="person")
    with dask.config.set(scheduler="synchronous"):
        serial = gr.glm(FORMULA, folder, cluster="person")
    assert_array_equal([fit.coef, fit.se], [serial.coef, serial.se])
    assert_allclose(fit.se, gr.glm(FORMULA, data, cluster="person").se, rtol=1e-7)


def test_the_whole_job_on_persisted_partitions(client, data):
    frame = dd.from_pandas(data, 3).persist()
    ours, theirs = gr.glm("y ~ x + g", frame), gr.glm("y ~ x + g", data)
    assert_allclose(ours.predict(frame).compute(), theirs.fitted, rtol=1e-7)
    assert_allclose(ours.cross_validate("fold").auc, theirs.cross_validate("fold").auc, atol=1e-5)
    with pytest.raises(gr.GlmReportError, match="not a number"):
        gr.glm("y ~ log(x)", frame)


def test_the_command_line_sends_a_folder_to_the_scheduler(client, data, folder, capsys):
    def tasks_done(dask_scheduler):
        return dask_scheduler.n_tasks

    before = client.run_on_scheduler(tasks_done)
    with dask.config.set(scheduler="synchronous"):  # so that only the option can reach the cluster
        assert main(["y ~ x + g", str(folder), "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out.strip() == str(gr.glm("y ~ x + g", data))
    assert client.run_on_scheduler(tasks_done) > before


def test_a_worker_dies_during_the_fit(client, folder, tmp_path):
    def fatal_on_third_read(part, partition_info=None):
        if partition_info and partition_info["number"] == 4:
            reads = len(list(tmp_path.iterdir()))
            (tmp_path / str(reads)).write_text(str(os.getpid()))
            if reads == 2:
                os._exit(1)
        return part

    frame = dd.read_parquet(folder)
    calm = gr.glm("y ~ x + z", frame)
    fit = gr.glm("y ~ x + z", frame.map_partitions(fatal_on_third_read, meta=frame._meta))
    assert (tmp_path / "2").read_text() != (tmp_path / "3").read_text()
    assert_array_equal([fit.coef, fit.se], [calm.coef, calm.se])
