"""Results to sections to HTML and PDF. Computes no statistics.

| Step                        | Modules                                                        |
|-----------------------------|----------------------------------------------------------------|
| The request                 | writing, options, subjects, target                             |
| One model                   | one_model, on the results that analysis gathers                |
| Its words                   | names, effects, findings, cautions                             |
| Its sections                | sample, coefficients, forest, predictions, checks,             |
|                             | performance, cutoffs, methods                                  |
| Several models              | several_models, contest, side_by_side                          |
| A diagnostic test           | diagnostic_test, judged, curve_summary, curve_tables           |
| Sections to a file          | document, svg, page, pdf                                       |
"""

from glmreport.reporting.writing import write_report

__all__ = ["write_report"]
