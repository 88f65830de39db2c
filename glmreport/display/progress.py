"""A progress bar for work that turns out to be long, where somebody is watching."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

PATIENCE, REFRESH = 2.0, 0.2  # seconds
_FORMAT = "{l_bar}{bar}| {elapsed}"

# Held by the outermost call. It is the process's, since inner calls may be on worker threads.
_SCREEN = threading.Lock()


@contextmanager
def progress(
    total: int, label: str, is_open_ended: bool = False
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of steps made.

    A thread of its own draws the bar, since one step can last longer than anyone's patience.
    Where the `total` is only a guess, the bar slows as it nears the end.
    While one call lasts, any other draws nothing and starts no thread.
    """
    screen = _watched_stream()
    if not (screen and _SCREEN.acquire(blocking=False)):
        yield lambda steps: None
        return
    done, started, finished = 0, time.monotonic(), threading.Event()

    def tick(steps: int) -> None:
        nonlocal done
        done += steps

    def draw() -> None:
        if finished.wait(PATIENCE):
            return
        from tqdm import tqdm

        # The delay holds back tqdm's own first frame, whose clock would stand at zero.
        with tqdm(
            total=1, desc=label, file=screen, bar_format=_FORMAT, leave=False, delay=PATIENCE / 2
        ) as bar:
            bar.start_t -= time.monotonic() - started
            while True:
                bar.n = min(1, done / max(1, done + total / 2 if is_open_ended else total))
                bar.refresh()
                if finished.wait(REFRESH):
                    return

    drawer = threading.Thread(target=draw, daemon=True)
    try:
        drawer.start()
        yield tick
    finally:
        finished.set()
        _SCREEN.release()
        if drawer.is_alive():
            drawer.join()


def _watched_stream() -> TextIO | None:
    # A notebook paints stderr red, like an error, and keeps the red strip once the bar has gone.
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None
