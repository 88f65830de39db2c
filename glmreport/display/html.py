"""The Jinja environment behind notebooks and reports."""

from functools import cache
from pathlib import Path

import jinja2

from glmreport.display.typesetting import column_shares, lines, typeset, unbroken


def environment(folder: Path | None = None) -> jinja2.Environment:
    """Files in `folder` override ours, which they can still reach as `glmreport/NAME`."""
    ours = _packaged()
    if folder is None:
        return ours
    assert ours.loader is not None
    prefixed = jinja2.PrefixLoader({"glmreport": ours.loader})
    loaders = [jinja2.FileSystemLoader(folder, "utf-8-sig"), prefixed, ours.loader]
    return _environment(jinja2.ChoiceLoader(loaders))


@cache
def _packaged() -> jinja2.Environment:
    return _environment(jinja2.PackageLoader("glmreport.templates", ""))


def _environment(loader: jinja2.BaseLoader) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(
        typeset=typeset, lines=lines, unbroken=unbroken, column_shares=column_shares
    )
    return made
