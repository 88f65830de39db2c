"""Time and peak memory of a call. The memory figure needs Linux."""

import gc
import re
import time
from pathlib import Path


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(work, calls=1, runs=5, patience=6.0):
    """The best seconds a call, the peak memory that the calls add, and the answer."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, seconds = megabytes("VmRSS"), []
    while len(seconds) < runs and sum(seconds) * calls < patience:
        began = time.perf_counter()
        for _ in range(calls):
            answer = None  # so that the last answer's memory does not count twice
            answer = work()
        seconds.append((time.perf_counter() - began) / calls)
    return {"seconds": min(seconds), "memory": megabytes("VmHWM") - before, "answer": answer}
