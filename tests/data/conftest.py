import numpy as np
import pytest

from glmreport.data import as_frame
from glmreport.data.columns import Factor


def _values(column):
    if isinstance(column, Factor):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    return [None if np.isnan(value) else value for value in column.values.tolist()]


@pytest.fixture(scope="session")
def values():
    """A column as a list, with None where missing."""
    return _values


@pytest.fixture(scope="session")
def contents():
    """Anything that `as_frame` takes, as a dict of lists."""

    def contents(data):
        frame = as_frame(data)
        return {name: _values(frame.column(name)) for name in frame.names}

    return contents


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved
