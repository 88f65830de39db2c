"""Results to sections to HTML and PDF. Computes no statistics.

| Step                         | Modules                                                     |
|------------------------------|-------------------------------------------------------------|
| The request                  | writing, options, subjects, target                          |
| The three reports            | one_model, several_models, diagnostic_test                  |
| A model's results, in words  | analysis, names, effects, findings, cautions                |
| Sections                     | sample, coefficients, predictions, performance, cutoffs,    |
|                              | checks, methods                                             |
| Sections to a file           | document, svg, page, pdf                                    |
"""

from glmreport.reporting.writing import write_report

__all__ = ["write_report"]
