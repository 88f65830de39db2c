"""A path as the user gave it."""

import os
from pathlib import Path


def local_path(path: str | os.PathLike[str]) -> Path:
    # Path.expanduser raises on a name such as ~$data.xlsx, which is no user's.
    return Path(os.path.expanduser(path))  # noqa: PTH111
