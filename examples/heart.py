"""One model: who has a second heart attack?

Other software credits these 20 patients to Michael Brannick's teaching page on logistic regression.
"""

from pathlib import Path

import glmreport as gr

HERE = Path(__file__).parent
(HERE / "output").mkdir(exist_ok=True)

fit = gr.glm("heart ~ treat + anx", HERE / "heart.csv")
options = {
    "title": "A second heart attack",
    "subjects": "patients",
    "labels": {"heart": "Second attack", "treat": "Anger treatment", "anx": "Trait anxiety"},
    "units": {"anx": "points"},
    "value_labels": {"heart": {0: "no", 1: "yes"}, "treat": {0: "untreated", 1: "treated"}},
}
for name in ("heart.html", "heart.pdf"):
    try:
        print(fit.report(HERE / "output" / name, **options))
    except gr.GlmReportError as error:  # a PDF needs Pango, and the message says how to get it
        print(error)
