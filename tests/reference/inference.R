# R's tests, intervals, effects and diagnostics for tests/inference/.
source("tests/reference/common.R")
suppressMessages({
  library(MASS); library(car); library(sandwich); library(lmtest); library(logistf)
  library(splines); library(marginaleffects)
})
options(warn = -1)

cases <- list()
add <- function(data, formula, family = "binomial", links = NA, ..., effects = NULL) {
  for (link in links) {
    options <- Filter(Negate(anyNA), list(family = family, link = link, ...))
    name <- paste(data, formula, paste(names(options), options, sep = "=", collapse = " "))
    cases[[name]] <<- list(data = data, formula = formula, options = options, variables = as.list(effects))
  }
}

add("MASS/birthwt", "low ~ age * smoke + lwt + factor(race)", links = c("logit", "probit", "cloglog", "cauchit"), effects = c("age", "smoke", "lwt", "race"))
add("MASS/birthwt", "low ~ factor(race) * factor(smoke) + ns(lwt, 3)", effects = c("lwt", "race"))
add("MASS/birthwt", "low ~ smoke + factor(race)", links = c("log", "identity"), effects = "smoke")
add("MASS/birthwt", "low ~ age + lwt + I(age + lwt) + smoke")
add("MASS/Pima.tr", "type ~ glu + poly(bmi, 2) + log(ped) + age", links = c("logit", "probit"))
add("MASS/birthwt", "low ~ poly(lwt, 2) + log(age) + ui", links = c("logit", "probit"), effects = c("lwt", "age"))
add("MASS/biopsy", "class == 'malignant' ~ V1 + V3 + V6 + V7")
add("carData/Mroz", "lfp ~ k5 + age + I(age^2) + wc * hc + inc", effects = c("age", "wc", "inc"))
add("carData/Cowles", "volunteer ~ sex + neuroticism * extraversion", effects = "extraversion")
add("carData/Wells", "switch ~ log(arsenic) + distance + offset(education / 20)", effects = "arsenic")
add("carData/Wells", "switch ~ 0 + arsenic + distance", links = "probit", effects = "distance")
add("carData/TitanicSurvival", "survived ~ sex * passengerClass * age")
add("MASS/menarche", "cbind(Menarche, Total - Menarche) ~ Age + I(Age^2)", links = c("logit", "probit"))
add("MASS/menarche", "Menarche / Total ~ Age", weights = "Total")
add("datasets/esoph", "cbind(ncases, ncontrols) ~ alcgp + tobgp", "quasibinomial")
add("datasets/swiss", "Agriculture / 100 ~ Education + Catholic", "quasibinomial", effects = "Education")
add("datasets/UCBAdmissions", "Admit == 'Admitted' ~ Gender + Dept", freq = "Freq", effects = c("Gender", "Dept"))
add("datasets/warpbreaks", "breaks ~ wool * tension", "poisson", c("log", "sqrt", "identity"), effects = "tension")
add("datasets/warpbreaks", "breaks ~ wool * tension", "quasipoisson", effects = "wool")
add("datasets/InsectSprays", "count ~ 0 + spray", "poisson", effects = "spray")
add("MASS/Insurance", "Claims ~ factor(District) + Group + offset(log(Holders))", "poisson", effects = "District")
add("MASS/epil", "y ~ lbase + trt", "poisson", weights = "period")
add("MASS/quine", "Days ~ Eth * Sex + Age", "negative_binomial", effects = c("Eth", "Age"))
add("MASS/epil", "y ~ lbase + trt * lage", "negative_binomial", c("log", "sqrt"))
add("carData/Ornstein", "interlocks ~ log(assets) + sector", "quasipoisson", effects = c("assets", "sector"))
add("datasets/mtcars", "mpg ~ wt * factor(cyl) + hp", "gaussian", c("identity", "log", "inverse"), effects = c("wt", "hp"))
add("datasets/mtcars", "mpg ~ wt + hp", "gaussian", weights = "carb")
add("datasets/mtcars", "mpg ~ wt + hp", "gaussian", freq = "carb")
add("datasets/mtcars", "mpg ~ factor(cyl) * factor(gear)", "gaussian")
add("datasets/npk", "yield ~ factor(block) + factor(N) * factor(P) * factor(K)", "gaussian")
add("datasets/trees", "Volume ~ log(Girth) + log(Height)", "gamma", c("inverse", "log"), effects = "Girth")
add("datasets/airquality", "Ozone ~ Wind + Temp", "gamma", "log")
add("MASS/cats", "Hwt ~ Bwt * Sex", "inverse_gaussian", c("1/mu^2", "log"), effects = "Bwt")
for (cov in c("HC0", "HC3")) add("MASS/birthwt", "low ~ age * factor(race) + smoke", cov = cov, effects = "age")
add("datasets/trees", "Volume ~ log(Girth) + Height", "gamma", "log", cov = "HC1")
add("MASS/bacteria", "y ~ trt * week", cluster = "ID", effects = "trt")
add("datasets/ChickWeight", "weight ~ Time * factor(Diet)", "gaussian", cluster = "Chick")
add("carData/CES11", "abortion ~ gender * urban + importance", sampling_weights = "weight", effects = "gender")

fit_case <- function(case, data, formula = as.formula(case$formula)) {
  o <- case$options
  link <- if (is.null(o$link)) list() else list(link = o$link)
  family <- if (o$family == "negative_binomial") {
    shape <- do.call(glm.nb, c(list(formula, data, control = glm.control(1e-14, 500)), link))$theta
    do.call(negative.binomial, c(list(shape), link))
  } else {
    do.call(switch(o$family, gamma = "Gamma", inverse_gaussian = "inverse.gaussian", o$family), link)
  }
  if (o$family == "negative_binomial") family$dispersion <- 1
  # R finds no start of its own for some links, so begin every fit from a constant mean.
  if (family$link %in% c("log", "identity") && o$family == "binomial") {
    family$initialize <- expression({
      if (is.factor(y)) y <- y != levels(y)[1]
      n <- rep(1, nobs); mustart <- rep(0.3, nobs)
    })
  }
  fit <- eval(bquote(tight_glm(.(formula), .(family), .(data), weights = .w)))
  fit$call$start <- NULL
  if (!anyNA(coef(fit))) fit$control$epsilon <- 1e-16  # for the smaller fits of anova()
  stopifnot(fit$converged)
  fit
}

# The deviance with one coefficient held, which confint() only interpolates.
held <- function(fit, column, value) {
  x <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  offset <- value * x[, column] + if (is.null(fit$offset)) 0 else fit$offset
  v <- vcov(fit, complete = FALSE)[, column]
  start <- coef(fit, complete = FALSE)
  start <- start + v * (value - start[column]) / v[column]
  glm.fit(x[, -column, drop = FALSE], fit$y, fit$prior.weights, offset = offset, family = family(fit),
          start = start[-column], control = list(epsilon = 1e-13, maxit = 500))$deviance
}

exact_bounds <- function(fit, rough) {
  rise <- qchisq(0.95, 1) * summary(fit)$dispersion
  se <- sqrt(diag(vcov(fit, complete = FALSE)))
  t(sapply(seq_along(se), function(j) sapply(rough[j, ], function(near) {
    uniroot(function(v) held(fit, j, v) - deviance(fit) - rise, near + c(-0.02, 0.02) * se[j], tol = 1e-12 * se[j])$root
  })))
}

tests <- function(table, terms, column) {
  table <- table[terms, ]
  list(df = I(table$Df), statistic = I(table[[column]]), p = I(table[[ncol(table)]]))
}

effects <- function(fit, case, data, cov) {
  weights <- if (is.null(case$options$sampling_weights)) FALSE else ".w"
  lapply(setNames(nm = unlist(case$variables)), function(name) {
    sloped <- is.numeric(data[[name]]) && length(unique(data[[name]])) > 4
    step <- if (sloped) 1e-4 * min(sd(data[[name]]), if (all(data[[name]] > 0)) data[[name]])
    common <- list(fit, newdata = data, vcov = cov, wts = weights, type = "response", numderiv = "richardson")
    slopes <- do.call(avg_slopes, c(common, list(variables = name, eps = step)))
    values <- if (sloped) unname(quantile(data[[name]], c(0.1, 0.9))) else sort(unique(data[[name]]))
    means <- do.call(avg_predictions, c(common, list(variables = setNames(list(values), name))))
    list(estimate = I(slopes$estimate), se = I(slopes$std.error), values = values,
         means = means$estimate, means_se = means$std.error)
  })
}

answer <- function(case) {
  o <- case$options
  data <- dataset(case$data)
  if (!is.null(o[["freq"]])) data <- data[rep(seq_len(nrow(data)), data[[o$freq]]), ]
  weights <- c(o[["weights"]], o$sampling_weights)
  data$.w <- if (is.null(weights)) 1 else data[[weights]]
  if (!is.null(o$sampling_weights)) data$.w <- data$.w / mean(data$.w)  # or glm() diverges
  fit <- fit_case(case, data)
  terms <- attr(terms(fit), "term.labels")
  aliased <- anyNA(coef(fit))
  robust <- !is.null(o$cluster) || !is.null(o[["cov"]]) || !is.null(o$sampling_weights)
  covariance <- function(fit) {
    if (!is.null(o$cluster)) return(vcovCL(fit, cluster = data[[o$cluster]]))
    if (robust) vcovHC(fit, type = c(o[["cov"]], "HC0")[1]) else vcov(fit)
  }
  old <- options(contrasts = c("contr.sum", "contr.sum"))
  summed <- fit_case(case, data)
  found <- list()
  if (!aliased) found[["3 wald"]] <- tests(Anova(summed, 3, test.statistic = "Wald", vcov. = covariance(summed)), terms, "Chisq")
  if (!aliased && !robust) found[["3 lr"]] <- tests(Anova(summed, 3, test.statistic = "LR"), terms, "LR Chisq")
  options(old)
  if (!aliased) found[["2 wald"]] <- tests(Anova(fit, 2, test.statistic = "Wald", vcov. = covariance(fit)), terms, "Chisq")
  out <- list()
  if (!robust) {
    dispersion <- summary(fit)$dispersion
    found[["2 lr"]] <- tests(Anova(fit, 2, test.statistic = "LR"), terms, "LR Chisq")
    found[["2 F"]] <- tests(Anova(fit, 2, test.statistic = "F"), terms, "F value")
    found[["1 lr"]] <- tests(anova(fit, test = "LRT"), terms, "Deviance")
    found[["1 lr"]]$statistic <- found[["1 lr"]]$statistic / dispersion
    if (is.null(fit$offset) && !aliased) {
      found[["1 score"]] <- tests(anova(fit, test = "Rao"), terms, "Rao")
      found[["1 score"]]$statistic <- found[["1 score"]]$statistic / dispersion
    }
    if (dispersion != 1) found[["1 F"]] <- tests(anova(fit, test = "F"), terms, "F")
    rough <- try(suppressMessages(confint(fit))[!is.na(coef(fit)), ], silent = TRUE)
    if (is.matrix(rough) && !anyNA(rough)) out$profile <- list(confint = signif(rough, 7), exact = exact_bounds(fit, rough))
    if (length(terms) > 1 && !aliased && attr(terms(fit), "intercept")) {
      out$gvif <- as.matrix(suppressMessages(vif(fit)))[, 1]
    }
    rows <- if (is.null(o[["freq"]])) 1:3 else which(!duplicated(sub("\\..*", "", rownames(data))))[1:3]
    out$rows <- lapply(list(
      response = residuals(fit, "response"), pearson = residuals(fit, "pearson"),
      deviance = residuals(fit, "deviance"), working = residuals(fit, "working"),
      leverage = hatvalues(fit), cooks_distance = cooks.distance(fit), residual = rstandard(fit, type = "pearson")
    ), `[`, rows)
    out$dfbetas <- dfbetas(fit)[rows[2], ]
  }
  df <- if (!is.null(o$cluster)) length(unique(data[[o$cluster]])) - 1 else if (summary(fit)$dispersion != 1) fit$df.residual else Inf
  wald <- coeftest(fit, covariance(fit), df)
  out$wald <- list(p = wald[, 4], upper = coefci(fit, vcov. = covariance(fit), df = df)[, 2])
  if (!aliased) {
    last <- diag(length(coef(fit)))[length(coef(fit)) - 0:1, ]
    last[1, 1] <- last[1, 1] + 0.5
    out$linear <- linearHypothesis(fit, last, vcov. = covariance(fit), test = "Chisq")$Chisq[2]
  }
  if (length(case$variables)) out$effects <- effects(fit, case, data, covariance(fit))
  c(case, list(anova = found), out)
}

firth <- function(name, formula) {
  data <- dataset(name)
  data$.y <- as.numeric(model.response(model.frame(as.formula(formula), data)))
  control <- logistf.control(maxit = 5000, maxstep = 0.5, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10)
  fit <- do.call(logistf, list(update(as.formula(formula), .y ~ .), data, control = control,
                 plcontrol = logistpl.control(maxit = 5000, maxstep = 0.5, lconv = 1e-10, xconv = 1e-10)))
  list(data = name, formula = formula, lower = fit$ci.lower, upper = fit$ci.upper, p = fit$prob,
       overall = 2 * (fit$loglik[["full"]] - fit$loglik[["null"]]), terms = I(drop1(fit, data = data)[, "ChiSq"]))
}

comparisons <- function() {
  quine <- dataset("MASS/quine")
  shaped <- lapply(c(Days ~ Eth, Days ~ Eth + Age, Days ~ Eth * Age), glm.nb, quine, control = glm.control(1e-14, 500))
  air <- na.omit(dataset("datasets/airquality")[c("Ozone", "Wind", "Temp", "Solar.R")])
  gammas <- lapply(c(Ozone ~ Wind, Ozone ~ Wind + Temp, Ozone ~ poly(Wind, 2) + Temp + Solar.R), function(f) eval(bquote(tight_glm(.(f), Gamma("log"), air))))
  births <- dataset("MASS/birthwt")
  small <- tight_glm(low ~ age, binomial, births)
  big <- tight_glm(low ~ poly(age, 2) + factor(race), binomial, births)
  plain <- tight_glm(low ~ age + I(age^2) + factor(race), binomial, births)
  list(
    shapes = do.call(anova, shaped)[["LR stat."]], F = do.call(anova, c(gammas, test = "F"))[c("F", "Pr(>F)")] |> as.list(),
    lr = lrtest(small, big)$Chisq[2], score = anova(small, big, test = "Rao")$Rao[2],
    wald = waldtest(small, plain, test = "Chisq")$Chisq[2],
    sandwich = waldtest(small, plain, vcov = vcovHC(plain, "HC3"), test = "Chisq")$Chisq[2],
    nagelkerke = rms::lrm(low ~ age + lwt + smoke, births)$stats[["R2"]]
  )
}

penalised <- list(
  firth("carData/Wells", "switch == 'yes' ~ arsenic + distance + I(education > 15)"),
  firth("MASS/birthwt", "low ~ age + lwt + factor(race) + factor(ptl)"),
  firth("datasets/mtcars", "am ~ factor(gear) + qsec"),
  firth("datasets/iris", "Species == 'setosa' ~ Sepal.Length + Sepal.Width"),
  firth("MASS/Pima.tr", "type == 'Yes' ~ glu + bmi + ped"),
  firth("datasets/infert", "case ~ education + spontaneous + induced")
)
write_reference("inference", c(suppressMessages(lapply(cases, answer)), list(firth = penalised, compare = comparisons())))
