"""A formula and columns to the frozen record of a fit."""

from glmreport.model.fitting import estimate_rows, fit_formula, refit, updated_call
from glmreport.model.nesting import is_nested, same_rows
from glmreport.model.notes import model_notes
from glmreport.model.record import Model
from glmreport.model.scoring import Scored, linear_predictor, scored

__all__ = [
    "Model",
    "Scored",
    "estimate_rows",
    "fit_formula",
    "is_nested",
    "linear_predictor",
    "model_notes",
    "refit",
    "same_rows",
    "scored",
    "updated_call",
]
