"""A formula and columns to a design. The only place that imports formulaic.

| Step                    | Modules                                                         |
|-------------------------|-----------------------------------------------------------------|
| Text to terms           | parser, syntax, names, terms, formula, limits                   |
| What a formula may call | functions; arithmetic, factors, polynomials, splines, contrasts |
| Evaluating on rows      | scope, values, own_functions, screening                         |
| Learning from the data  | learning, transforms; sample and learnt, its only view of rows  |
| The matrix              | coding, layout, fill, design                                    |
"""

from glmreport.formula.design import Design
from glmreport.formula.fill import Encoded
from glmreport.formula.formula import Formula, evaluate, parse, update
from glmreport.formula.layout import Term, Variable
from glmreport.formula.learning import learn

__all__ = [
    "Design",
    "Encoded",
    "Formula",
    "Term",
    "Variable",
    "evaluate",
    "learn",
    "parse",
    "update",
]
