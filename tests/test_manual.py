"""The examples in the README and the manual run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import HAS_PDF

from glmreport.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(
        r"\]\((?!http|#)([^)#\s]+)", re.sub(r"```.*?```", "", text, flags=re.S)
    ):
        assert (page.parent / target).exists()

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = text if HAS_PDF else text.replace(".pdf", ".html")
    namespace = {}
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", text, flags=re.S | re.M):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        for line in re.findall(r"^glmreport (.*examples/.*)", block, flags=re.M):
            assert main(shlex.split(line, comments=True)) == 0
