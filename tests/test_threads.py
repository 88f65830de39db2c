"""Work from several threads leaves the process as it was found."""

import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import support
from threadpoolctl import threadpool_info, threadpool_limits

import glmreport as gr
from glmreport.engine import threads
from glmreport.errors import ignoring_warnings

needs_pango = pytest.mark.skipif(not support.HAS_PDF, reason="PDFs need Pango")


@needs_pango
def test_the_first_pdfs_of_a_process_never_replace_stdout(tmp_path):
    program = """
import sys
from concurrent.futures import ThreadPoolExecutor, wait
import glmreport as gr

fit, stdout = gr.glm("heart ~ treat", gr.datasets.heart()), sys.stdout
with ThreadPoolExecutor() as pool:
    jobs = [pool.submit(fit.report, name, sections=["equation"]) for name in ("a.pdf", "b.pdf")]
    while wait(jobs, 0.01).not_done:
        assert sys.stdout is stdout
print(*(job.result().name for job in jobs))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split() == [
        b"a.pdf",
        b"b.pdf",
    ]


@needs_pango
def test_each_pdf_is_warned_of_its_own_missing_glyphs():
    from glmreport.reporting.render.pdf import to_pdf

    characters = [chr(0x50000 + number) for number in range(4)]
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(4) as pool:
        warnings.simplefilter("always")
        list(pool.map(to_pdf, [f"<p>{character}</p>" * 20 for character in characters]))
    ours = [str(each.message) for each in caught if each.category is gr.GlmReportWarning]
    assert sorted(text.split(", so")[0] for text in ours) == [
        f"No installed font has {character!r}" for character in characters
    ]


def overlap(context, inside=lambda: None, after=lambda: None):
    """Two threads use a context. The first to enter leaves first, and both stay alive."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        held = {first: context(), second: context()}
        for pool, each in held.items():
            pool.submit(each.__enter__).result()
        seen = []
        for pool, each in held.items():
            seen.append(pool.submit(inside).result())
            pool.submit(each.__exit__, None, None, None).result()
        return seen, [pool.submit(after).result() for pool in held]


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_is_restored_by_whichever_thread_leaves_last():
    with threadpool_limits(2):
        seen = overlap(lambda: threads.serial_blas, blas_threads, blas_threads)
    assert seen == ([{1}, {1}], [{2}, {2}])


def test_a_fit_leaves_other_threads_free_to_limit_blas():
    def limited():
        with threadpool_limits(3):
            return blas_threads()

    gr.glm("heart ~ anx", gr.datasets.heart())
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {3}


class PerThreadBlas(threading.local):
    """Behaves as MKL does under threadpoolctl."""

    count = 4

    def get_num_threads(self):
        return self.count

    def set_num_threads(self, count):
        self.count = count


def test_a_blas_with_a_limit_for_each_thread_is_held_and_restored_in_each(monkeypatch):
    blas = PerThreadBlas()
    monkeypatch.setattr(threads, "_blas_libraries", lambda: (threads._BlasLimit([]), [blas]))
    monkeypatch.setattr(threads, "_this_thread", threading.local())
    count = blas.get_num_threads
    assert overlap(lambda: threads.serial_blas, count, count) == ([1, 1], [4, 4])
    assert list(threads.map_in_order(lambda _: count(), range(4))) == [1] * 4
    assert count() == 4


def test_threads_that_ignore_warnings_leave_the_filters_as_found():
    def ignore(category):
        with ignoring_warnings(category):
            time.sleep(0.01)  # so that the threads overlap, if they can

    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ignore, [UserWarning, FutureWarning] * 3))
    assert warnings.filters == before


def test_mapped_work_gives_its_answers_and_its_first_error_in_order():
    started = []

    def work(number):
        started.append(number)
        time.sleep(0.02 if number == 2 else 0.001)
        if number in (2, 3):
            raise IndexError(number)
        return list(threads.map_in_order(lambda _: threading.get_ident(), range(3)))

    before, found = threading.active_count(), []
    with pytest.raises(IndexError, match="2"):
        found.extend(threads.map_in_order(work, range(1000)))
    assert [len(set(each)) for each in found] == [1, 1]  # nested work starts no threads
    assert len(started) < 1000
    assert threading.active_count() <= before
