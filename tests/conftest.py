import sys

import pytest
from hypothesis import settings

from glmreport.data import history

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def closed_figures():
    """pyplot warns of too many open figures in whichever test happens to open the last."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def nothing_read():
    """The checks of codes go by what the process has read, which other tests must not decide."""
    history.DECLARED.clear()
    history._FILES.clear()
