"""One call from results to a file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from glmreport.display.progress import progress
from glmreport.reporting.blocks import Document
from glmreport.reporting.inputs import ReportInputs, read_inputs, with_options
from glmreport.reporting.options import Options, read_options
from glmreport.reporting.render import pdf
from glmreport.reporting.render.flat import flatten
from glmreport.reporting.render.html import to_html
from glmreport.reporting.render.separate import FORMATS, separate_files
from glmreport.reporting.sections.comparison.document import models_document
from glmreport.reporting.sections.diagnostic.document import curves_document
from glmreport.reporting.sections.exposure.document import exposure_document
from glmreport.reporting.sections.external import external_document
from glmreport.reporting.sections.model.document import model_document
from glmreport.reporting.target import check_folder, check_target, fill_folder, replace_file


def write_report(results: Sequence[object], path: str | PathLike[str], **given: object) -> Path:
    """Everything that can be refused quickly is refused before the slow work starts."""
    inputs = read_inputs(results, given.pop("validation", None))
    options = read_options(given, inputs.columns)
    target = check_target(path, inputs.files)
    folder = None if options.figures is None else check_folder(options.figures)
    suffix = target.suffix.lower()
    if suffix == ".pdf":
        pdf.require_renderer()
    has_pictures = bool(folder) or suffix == ".docx"
    with progress(2 + has_pictures + (suffix == ".pdf"), "Writing the report") as tick:
        document = _document(inputs, options)
        tick(1)
        parts = []
        if has_pictures:
            parts = [*flatten(document, FORMATS if folder else ("png",))]
            tick(1)
        if suffix == ".docx":
            from glmreport.reporting.render.word import to_word

            content = to_word(document, parts, options)
        else:
            html = to_html(document, options, suffix == ".pdf")
            tick(1)
            content = pdf.to_pdf(html) if suffix == ".pdf" else html.encode()
    if folder:
        fill_folder(folder, dict(separate_files(parts)), [*inputs.files])
    replace_file(target, content)
    return target


def _document(inputs: ReportInputs, options: Options) -> Document:
    inputs = with_options(inputs, options)
    if options.exposure:
        return exposure_document(inputs, options)
    if inputs.curves:
        return curves_document(inputs, options)
    if len(inputs.models) == 1 and inputs.models[0].is_given and not inputs.models[0].partitions:
        return external_document(inputs, options)
    if len(inputs.models) == 1:
        return model_document(inputs, options)
    return models_document(inputs, options)
