"""A progress bar for work that turns out to be long, where somebody is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

PATIENCE = 2.0  # seconds


@contextmanager
def progress(total: int, label: str) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of refits made."""
    began, done = time.monotonic(), 0
    bar: Any = None
    with ExitStack() as stack:

        def tick(refits: int) -> None:
            nonlocal bar, done
            done += refits
            if bar is not None:
                bar.update(refits)
            elif done < total and time.monotonic() - began >= PATIENCE and _is_watched():
                bar = stack.enter_context(_new_bar(total, done, label))

        yield tick


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _new_bar(total: int, done: int, label: str) -> Any:
    from tqdm import tqdm

    return tqdm(total=total, initial=done, desc=label, unit=" fits", leave=False)
