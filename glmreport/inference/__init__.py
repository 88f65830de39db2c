"""Tables, tests, intervals, effects and diagnostics of any fitted model."""

from glmreport.inference.checks.diagnostics import Overdispersion as Overdispersion
from glmreport.inference.checks.diagnostics import events_per_parameter as events_per_parameter
from glmreport.inference.checks.diagnostics import overdispersion as overdispersion
from glmreport.inference.checks.diagnostics import vif as vif
from glmreport.inference.checks.influence import Influence as Influence
from glmreport.inference.checks.influence import influence as influence
from glmreport.inference.checks.proportional_odds import ProportionalOdds as ProportionalOdds
from glmreport.inference.checks.proportional_odds import proportional_odds as proportional_odds
from glmreport.inference.checks.qq import qq as qq
from glmreport.inference.checks.residuals import BinnedResiduals as BinnedResiduals
from glmreport.inference.checks.residuals import binned_residuals as binned_residuals
from glmreport.inference.checks.residuals import residuals as residuals
from glmreport.inference.checks.zeros import excess_zeros as excess_zeros
from glmreport.inference.description.describe import Description as Description
from glmreport.inference.description.describe import describe as describe
from glmreport.inference.description.table_one import TableOne as TableOne
from glmreport.inference.description.table_one import describe_fitted as describe_fitted
from glmreport.inference.description.table_one import dropped_against_kept as dropped_against_kept
from glmreport.inference.effects.adjusted import AdjustedPredictions as AdjustedPredictions
from glmreport.inference.effects.adjusted import adjusted_predictions as adjusted_predictions
from glmreport.inference.effects.contrasts import contrasts as contrasts
from glmreport.inference.effects.covariates import predictor_names as predictor_names
from glmreport.inference.effects.curves import ratio_curve as ratio_curve
from glmreport.inference.effects.dose import dose as dose
from glmreport.inference.effects.marginal import marginal_effects as marginal_effects
from glmreport.inference.effects.subgroups import Subgroups as Subgroups
from glmreport.inference.effects.subgroups import subgroups as subgroups
from glmreport.inference.estimates.coefficients import coefficient_table as coefficient_table
from glmreport.inference.estimates.coefficients import effects_per as effects_per
from glmreport.inference.estimates.coefficients import method_to_show as method_to_show
from glmreport.inference.estimates.coefficients import odds_ratios as odds_ratios
from glmreport.inference.estimates.coefficients import ratios as ratios
from glmreport.inference.estimates.forest import forest_plot as forest_plot
from glmreport.inference.estimates.latent import compare_links as compare_links
from glmreport.inference.estimates.latent import standardised as standardised
from glmreport.inference.estimates.moments import column_sds as column_sds
from glmreport.inference.estimates.r_squared import pseudo_r2 as pseudo_r2
from glmreport.inference.estimates.summary import estimates_table as estimates_table
from glmreport.inference.estimates.summary import fit_statistics as fit_statistics
from glmreport.inference.estimates.summary import overall_sentence as overall_sentence
from glmreport.inference.estimates.summary import overall_test as overall_test
from glmreport.inference.estimates.summary import summary_blocks as summary_blocks
from glmreport.inference.estimates.variance_explained import adjusted_r2 as adjusted_r2
from glmreport.inference.estimates.variance_explained import (
    partial_eta_squared as partial_eta_squared,
)
from glmreport.inference.estimates.variance_explained import r2 as r2
from glmreport.inference.hypotheses.anova import Anova as Anova
from glmreport.inference.hypotheses.anova import anova as anova
from glmreport.inference.hypotheses.comparison import Comparison as Comparison
from glmreport.inference.hypotheses.comparison import compare as compare
from glmreport.inference.hypotheses.variables import VariableTests as VariableTests
from glmreport.inference.hypotheses.variables import variable_tests as variable_tests
from glmreport.inference.hypotheses.wald import wald_test as wald_test
