"""A model without its rows, and the steps from new columns to its predictions."""

from glmreport.model.predictor.base import Predictor, Restoring, UnitDeviance, Written

__all__ = ["Predictor", "Restoring", "UnitDeviance", "Written"]
