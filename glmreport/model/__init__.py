"""The interfaces between a kind of model and everything that tests, validates or reports it.

An `Estimator` turns a `Sample` into a `Fitted` model, whose `Predictor` needs no rows. What only
some kinds can do is a capability of `Fitted`, which the others refuse with `NotOffered`.
"""

from glmreport.model.about import About as About
from glmreport.model.about import Exhibit as Exhibit
from glmreport.model.about import Ratio as Ratio
from glmreport.model.capabilities import Diagnostics as Diagnostics
from glmreport.model.capabilities import Likelihood as Likelihood
from glmreport.model.estimator import Estimator as Estimator
from glmreport.model.fitted import Fitted as Fitted
from glmreport.model.notes import model_notes as model_notes
from glmreport.model.outcome import Outcome as Outcome
from glmreport.model.parameters import Covariance as Covariance
from glmreport.model.parameters import Hypothesis as Hypothesis
from glmreport.model.parameters import Parameters as Parameters
from glmreport.model.predictor import Predictor as Predictor
from glmreport.model.predictor.equations import ModelTerm as ModelTerm
from glmreport.model.recipe import OutcomeType as OutcomeType
from glmreport.model.recipe import Recipe as Recipe
from glmreport.model.recipe import Support as Support
from glmreport.model.sample import Sample as Sample
from glmreport.model.scoring import Scored as Scored
from glmreport.model.scoring import scored as scored
from glmreport.model.standalone import Standalone as Standalone
