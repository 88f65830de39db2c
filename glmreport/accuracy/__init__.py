"""Outcomes and scores to ROC curves, cutoffs, grades and calibration."""

from glmreport.accuracy.bands import LikelihoodRatios
from glmreport.accuracy.binormal import Binormal
from glmreport.accuracy.calibration import Calibration
from glmreport.accuracy.comparison import RocComparison, compare_roc
from glmreport.accuracy.curve import Roc
from glmreport.accuracy.cutoffs import Cutoff
from glmreport.accuracy.decision import DecisionCurve
from glmreport.accuracy.fitted import model_roc
from glmreport.accuracy.grades import Grade, format_auc, grade, grade_table
from glmreport.accuracy.precision import PrecisionRecall
from glmreport.accuracy.raw import roc
from glmreport.accuracy.risks import at_prevalence
from glmreport.accuracy.several import RocSet

__all__ = [
    "Binormal",
    "Calibration",
    "Cutoff",
    "DecisionCurve",
    "Grade",
    "LikelihoodRatios",
    "PrecisionRecall",
    "Roc",
    "RocComparison",
    "RocSet",
    "at_prevalence",
    "compare_roc",
    "format_auc",
    "grade",
    "grade_table",
    "model_roc",
    "roc",
]
