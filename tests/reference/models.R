# R's estimates, standard errors and fit statistics for tests/model/test_against_r.py.
source("tests/reference/common.R")
suppressMessages({ library(MASS); library(sandwich); library(logistf); library(splines) })

cases <- list()
add <- function(data, formula, family = "binomial", links = NA, ...) {
  for (link in links) {
    options <- Filter(Negate(anyNA), list(family = family, link = link, ...))
    name <- paste(data, formula, paste(names(options), options, sep = "=", collapse = " "))
    cases[[name]] <<- list(data = data, formula = formula, options = options)
  }
}
tails <- c("logit", "probit", "cloglog", "cauchit")

add("MASS/birthwt", "low ~ age * smoke + lwt + factor(race)", links = tails)
add("MASS/birthwt", "low ~ smoke + factor(race)", links = c("log", "identity"))
add("MASS/Pima.tr", "type ~ glu + bmi + ped + age", links = tails)
add("MASS/biopsy", "class == 'malignant' ~ V1 + V3 + V6 + V7", links = c("logit", "probit"))
add("carData/Mroz", "lfp ~ k5 + k618 + age + wc + hc + lwg + inc", links = tails)
add("carData/Cowles", "volunteer ~ sex + neuroticism * extraversion", links = c(tails, "log", "identity"))
add("carData/Arrests", "released ~ colour * year + I(year^2) + checks", links = c("logit", "probit"))
add("carData/Wells", "switch ~ log(arsenic) + distance + offset(education / 20)", links = tails)
add("carData/Wells", "switch ~ 0 + arsenic + distance", links = c("logit", "probit"))
add("MASS/menarche", "cbind(Menarche, Total - Menarche) ~ Age", links = tails)
add("MASS/menarche", "Menarche / Total ~ Age", links = c("logit", "probit"), weights = "Total")
add("MASS/menarche", "cbind(Menarche, Total - Menarche) ~ Age", "quasibinomial", c("logit", "probit"))
add("datasets/esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp", links = c("logit", "cloglog"))
add("MASS/snails", "cbind(Deaths, N - Deaths) ~ Species + Temp", weights = "Exposure")
add("datasets/swiss", "Agriculture / 100 ~ Education + Catholic", "quasibinomial")
add("datasets/UCBAdmissions", "Admit == 'Admitted' ~ Gender + Dept", links = tails, freq = "Freq")
add("datasets/warpbreaks", "breaks ~ wool * tension", "poisson", c("log", "sqrt", "identity"))
add("datasets/warpbreaks", "breaks ~ wool + tension", "quasipoisson", c("log", "sqrt", "identity"))
add("datasets/InsectSprays", "count ~ spray", "poisson", c("log", "identity"))
add("MASS/Insurance", "Claims ~ factor(District) + Group + Age + offset(log(Holders))", "poisson")
add("MASS/Insurance", "Claims / Holders ~ Group + Age", "quasipoisson", weights = "Holders")
add("MASS/Insurance", "Claims ~ 0 + Group + offset(log(Holders))", "poisson")
add("datasets/ChickWeight", "weight ~ Time + factor(Chick) + factor(Diet)", "poisson")
add("MASS/epil", "y ~ lbase + trt", "poisson", weights = "period")
add("MASS/quine", "Days ~ Eth + Sex + Age + Lrn", "negative_binomial", c("log", "sqrt"))
add("datasets/warpbreaks", "breaks ~ wool + tension", "negative_binomial", "identity")
add("MASS/epil", "y ~ lbase * trt + lage + offset(log(period))", "negative_binomial")
add("MASS/epil", "y ~ lbase + trt", "negative_binomial", freq = "period")
add("carData/Ornstein", "interlocks ~ log(assets) + nation + sector", "negative_binomial")
add("datasets/mtcars", "mpg ~ wt + hp + factor(cyl)", "gaussian", c("identity", "log", "inverse"))
add("datasets/mtcars", "mpg ~ wt + hp", "gaussian", weights = "carb")
add("datasets/mtcars", "mpg ~ wt + hp", "gaussian", freq = "carb")
add("datasets/mtcars", "mpg ~ wt + hp + I(wt + hp) + qsec", "gaussian")
add("datasets/npk", "yield ~ factor(block) + factor(N) * factor(P) * factor(K)", "gaussian")
add("datasets/trees", "Volume ~ log(Girth) + log(Height)", "gamma", c("inverse", "log", "identity"))
add("datasets/airquality", "Ozone ~ Solar.R + Wind + Temp", "gamma", c("inverse", "log"))
add("datasets/mtcars", "mpg ~ wt + hp", "gamma", "log", weights = "carb")
add("datasets/mtcars", "mpg ~ wt + hp", "gamma", freq = "carb")
add("datasets/mtcars", "mpg ~ wt + hp", "inverse_gaussian", c("1/mu^2", "inverse", "log", "identity"))
add("MASS/cats", "Hwt ~ Bwt * Sex", "inverse_gaussian", "log", weights = "Bwt")
for (cov in c("HC0", "HC1", "HC2", "HC3")) {
  add("MASS/birthwt", "low ~ age + lwt + smoke", links = c("logit", "probit"), cov = cov)
  add("datasets/UCBAdmissions", "Admit == 'Admitted' ~ Gender + Dept", freq = "Freq", cov = cov)
  add("datasets/esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp", cov = cov)
  add("datasets/trees", "Volume ~ log(Girth)", "gamma", "log", cov = cov)
}
add("MASS/birthwt", "low ~ age + smoke", "poisson", cov = "HC0")
add("MASS/bacteria", "y ~ trt + week", links = c("logit", "probit"), cluster = "ID")
add("MASS/bacteria", "y ~ trt + week", cluster = "ID", cov = "HC1")
add("MASS/epil", "y ~ lbase + trt", "poisson", cluster = "subject", freq = "period")
add("carData/Ornstein", "interlocks ~ nation + sector + log(assets)", "poisson", cluster = "interlocks")
add("datasets/ChickWeight", "weight ~ Time * factor(Diet)", "gaussian", cluster = "Chick")
add("carData/CES11", "abortion ~ gender + importance", sampling_weights = "weight")
add("carData/CES11", "abortion ~ gender + urban", sampling_weights = "weight", cluster = "province")
add("MASS/birthwt", "low ~ age + lwt + factor(race) + factor(ptl)", method = "firth")
add("datasets/mtcars", "am ~ factor(gear) + wt", method = "firth")
add("datasets/iris", "Species == 'setosa' ~ Sepal.Length + Sepal.Width", method = "firth")
add("datasets/UCBAdmissions", "Admit == 'Admitted' ~ Gender + Dept", freq = "Freq", method = "firth")

firth <- function(formula, data) {
  data$.y <- as.numeric(model.response(model.frame(formula, data)))
  control <- logistf.control(maxit = 5000, lconv = 1e-12, gconv = 1e-11, xconv = 1e-11)
  fit <- logistf(update(formula, .y ~ .), data, pl = FALSE, control = control)
  eta <- fit$linear.predictors
  list(coef = coef(fit), se = sqrt(diag(vcov(fit))), fitted = head(fitted(tight_glm(data$.y ~ offset(eta), binomial))))
}

# glm.nb's own figure comes from the step before the last.
shape_se <- function(fit) attr(theta.ml(fit$y, fitted(fit), limit = 50, eps = 1e-10), "SE")

answer <- function(case) {
  o <- case$options
  data <- dataset(case$data)
  if (!is.null(o[["freq"]])) data <- data[rep(seq_len(nrow(data)), data[[o$freq]]), ]
  formula <- as.formula(case$formula)
  if (!is.null(o$method)) return(c(case, firth(formula, data)))
  weights <- c(o[["weights"]], o$sampling_weights)
  data$.w <- if (is.null(weights)) 1 else data[[weights]]
  link <- if (is.null(o$link)) list() else list(link = o$link)
  if (o$family == "negative_binomial") {
    control <- list(control = glm.control(1e-14, 500))
    fit <- suppressWarnings(do.call(glm.nb, c(list(formula, data), link, control)))
  } else {
    maker <- switch(o$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", o$family)
    family <- do.call(maker, link)
    # R's own start fails for some links and weights, so begin from a constant mean.
    start <- NULL
    if (!is.null(weights) || isTRUE(o$link %in% c("log", "identity", "1/mu^2"))) {
      y <- model.response(model.frame(formula, data))
      level <- family$linkfun(if (o$family == "binomial") 0.3 else mean(y))
      start <- c(level, rep(0, ncol(model.matrix(formula, data)) - 1))
    }
    fit <- suppressWarnings(eval(bquote(tight_glm(formula, family, data, weights = .w, start = .(start)))))
  }
  stopifnot(fit$converged)
  cov <- if (!is.null(o$cluster)) {
    vcovCL(fit, cluster = data[[o$cluster]], type = o[["cov"]])
  } else if (!is.null(o[["cov"]]) || !is.null(o$sampling_weights)) {
    vcovHC(fit, type = c(o[["cov"]], "HC0")[1])
  } else vcov(fit)
  likelihood <- is.null(o$sampling_weights)
  c(case, list(
    coef = coef(fit), se = sqrt(diag(cov)), deviance = deviance(fit),
    null_deviance = fit$null.deviance, df_resid = fit$df.residual, nobs = nobs(fit),
    dispersion = summary(fit)$dispersion, aic = if (likelihood) AIC(fit) else NA,
    bic = if (likelihood) BIC(fit) else NA, loglik = if (likelihood) c(logLik(fit)) else NA
  ), if (is.null(o[["freq"]])) list(fitted = head(fitted(fit))),
  if (!is.null(fit$theta)) list(shape = fit$theta, shape_se = shape_se(fit)))
}

write_reference("models", lapply(cases, answer))
