import builtins
import os

import pytest

import glmreport as gr
from glmreport import cli
from glmreport.reporting import writing

QUICK = {"sections": ["equation"]}


@pytest.fixture
def no_slow_work(monkeypatch):
    monkeypatch.setattr(writing, "_document", lambda *_: pytest.fail("The work had started."))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("r.doc", {}, ".html or .pdf or .docx"),
        ("missing/r.html", {}, "no folder"),
        ("x" * 300 + ".html", {}, "Cannot write"),
        ("r.html", {"titel": "T"}, "Did you mean title="),
        ("r.html", {"title": 3}, "must be text"),
        ("r.html", {"labels": {"anxx": "A"}}, "Did you mean 'anx'"),
        ("r.html", {"units": ["anx"]}, "text by column"),
        ("r.html", {"sections": ["sumary"]}, "Did you mean 'summary'"),
        ("r.html", {"sections": []}, "one or more"),
        ("r.html", {"paper": "A5"}, "Letter"),
        ("r.html", {"scale": "school"}, "academic"),
        ("r.html", {"prevalence": 20}, "between 0 and 1"),
        ("r.html", {"seed": -1}, "whole number"),
        ("r.html", {"templates": "nowhere"}, "not a folder"),
        ("r.html", {"validation": "bootstrap"}, "already run"),
    ],
)
def test_bad_requests_are_refused_at_once(name, options, cause, heart, tmp_path, no_slow_work):
    with pytest.raises(gr.GlmReportError, match=cause) as refusal:
        heart.report(tmp_path / name, **options)
    assert "\n" not in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_subjects_that_do_not_go_together_are_refused(heart, t4, made, tmp_path):
    other = heart.update(". ~ anx").holdout()
    counts = gr.glm("count ~ x", made, family="poisson")
    for results, options, cause in [
        ([], {}, "needs a fit"),
        ([heart, t4], {}, "not both"),
        ([[heart]], {}, "not list"),
        ([heart] * 7, {}, "up to 6"),
        ([heart, other], {}, "another model"),
        ([heart, heart, other], {}, "for several"),
        ([heart], {"cutoff": 30}, "between 0 and 1"),
        ([counts], {"cutoff": 0.5}, "yes/no"),
        ([t4], {"cutoff": "low"}, "value of the score"),
    ]:
        with pytest.raises(gr.GlmReportError, match=cause):
            gr.report(*results, to=tmp_path / "r.html", **options)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_report_never_overwrites_its_input(link, tmp_path):
    data, target = tmp_path / "heart.csv", tmp_path / "r.html"
    gr.datasets.heart().to_csv(data, index=False)
    before = data.read_bytes()
    link(data, target)
    for result in (gr.glm("heart ~ anx", data), gr.roc("heart ~ anx", gr.read(data))):
        with pytest.raises(gr.GlmReportError, match="the data came from"):
            gr.report(result, to=target)
    assert data.read_bytes() == before


def test_a_folder_is_no_target(heart, tmp_path, no_slow_work):
    (tmp_path / "r.html").mkdir()
    with pytest.raises(gr.GlmReportError, match="not a file"):
        heart.report(tmp_path / "r.html")


def test_a_failed_report_leaves_the_old_file(heart, tmp_path):
    (folder := tmp_path / "templates").mkdir()
    (folder / "report.html").write_text("{{ no_such_thing }}")
    (target := tmp_path / "r.html").write_text("old")
    with pytest.raises(gr.GlmReportError, match="no_such_thing"):
        heart.report(target, templates=folder, **QUICK)
    assert target.read_text() == "old"
    assert {each.name for each in tmp_path.iterdir()} == {"templates", "r.html"}


def test_replacing_follows_a_link_and_keeps_permissions(heart, tmp_path):
    real, link = tmp_path / "real.html", tmp_path / "link.HTML"
    real.touch(0o600)
    link.symlink_to(real)
    assert heart.report(str(link), **QUICK) == link
    assert link.is_symlink()
    assert "Fitted equation" in real.read_text(encoding="utf-8")
    assert real.stat().st_mode & 0o777 == 0o600


def test_without_pango_only_a_pdf_is_refused(heart, tmp_path, monkeypatch, capsys):
    real_import = builtins.__import__

    def without_pango(name, *args, **options):
        if name == "weasyprint":
            print("A banner")
            raise OSError("cannot load library 'libpango-1.0-0'")
        return real_import(name, *args, **options)

    monkeypatch.setattr(builtins, "__import__", without_pango)
    with pytest.raises(gr.GlmReportError, match=r"^A PDF needs the Pango library.*pango.*$"):
        heart.report(tmp_path / "r.pdf")
    gr.datasets.heart().to_csv(data := tmp_path / "heart.csv", index=False)
    capsys.readouterr()
    assert cli.main(["heart ~ anx", str(data), "-o", str(tmp_path / "r.pdf")]) == 2
    assert capsys.readouterr().out == ""
    assert heart.report(tmp_path / "r.html", **QUICK).exists()


def test_own_templates_override_and_extend_ours(heart, write, tmp_path):
    (tmp_path / "custom.css").write_text("@media screen{#summary { color: teal }}")
    (tmp_path / "report.html").write_text(
        '{% extends "glmreport/report.html" %}{% block footer %}Draft{% endblock %}'
    )
    page = write(heart, templates=tmp_path, **QUICK)
    assert "color: teal" in page.html
    assert page.text.endswith("Draft")
    assert "Fitted equation" in page.text
