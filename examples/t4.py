"""A diagnostic test with no model: low thyroxine (T4) as a sign of hypothyroidism.

The counts are attributed to Goldstein and Mushlin, J Gen Intern Med 1987;2:20-24.
"""

from pathlib import Path

import glmreport as gr

HERE = Path(__file__).parent
(HERE / "output").mkdir(exist_ok=True)

data = gr.read(HERE / "t4.csv")
curve = gr.roc("hypothyroid ~ band", data, freq="patients", direction="lower")
options = {
    "title": "Thyroxine as a test for hypothyroidism",
    "labels": {"hypothyroid": "Hypothyroid", "band": "T4"},
    "units": {"band": "µg/dL"},
    "subjects": "patients",
    "value_labels": {
        "hypothyroid": {0: "no", 1: "yes"},
        "band": {1: "0–5", 2: "5.1–7", 3: "7.1–9", 4: "over 9"},
    },
}
for name in ("t4.html", "t4.pdf"):
    try:
        print(gr.report(curve, to=HERE / "output" / name, **options))
    except gr.GlmReportError as error:  # a PDF needs Pango, and the message says how to get it
        print(error)
