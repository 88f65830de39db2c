source("tests/reference/common.R")
suppressMessages(library(pscl))

# optim() stops early and differences coarsely, so Newton's steps finish pscl's own likelihood.
tight_optim <- function(par, fn, gr, ...) {
  found <- optim(par, fn, gr, method = "BFGS", control = list(fnscale = -1, maxit = 5000, reltol = 1e-14))
  for (again in 1:5) {
    found$hessian <- optimHess(found$par, fn, gr, control = list(ndeps = rep(1e-6, length(par))))
    found$par <- found$par - solve(found$hessian, gr(found$par))
  }
  found$value <- fn(found$par)
  found
}
tight <- function(fitter) {
  environment(fitter) <- list2env(list(optim = tight_optim), parent = asNamespace("pscl"))
  fitter
}
fitters <- list(zero_inflation = tight(zeroinfl), hurdle = tight(hurdle))

answer <- function(data, count, zero, option, family) {
  rows <- dataset(data)
  run <- function(count, zero) {
    formula <- as.formula(paste(count, "|", zero))
    fitters[[option]](formula, rows, dist = if (family == "poisson") "poisson" else "negbin")
  }
  fit <- run(count, zero)
  first <- function(values) unname(head(values, 5))
  list(
    data = data, formula = count, zero = paste("~", zero), option = option, family = family,
    coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), loglik = fit$loglik, aic = AIC(fit),
    shape = unname(fit$theta), shape_se = if (family != "poisson") unname(fit$theta * fit$SE.logtheta),
    mean = first(predict(fit)), count = first(predict(fit, type = "count")),
    p_zero = first(predict(fit, type = "prob")[, 1]), pearson = first(residuals(fit, "pearson")),
    expected = first(colSums(predict(fit, type = "prob"))),
    hc0 = if (family == "poisson") unname(sqrt(diag(sandwich::sandwich(fit))))
  )
}

models <- list(
  articles = c("pscl/bioChemists", "art ~ fem + mar + kid5 + phd + ment", "fem + mar + kid5 + phd + ment"),
  visits = c("AER/NMES1988", "visits ~ health + chronic + gender + school + insurance", "chronic + insurance + school"),
  trips = c("AER/RecreationDemand", "trips ~ quality + ski + income + costS", "quality + income"),
  affairs = c("AER/Affairs", "affairs ~ age + religiousness + rating + offset(log(yearsmarried))", "rating + offset(age / 50)")
)
answers <- list()
for (name in names(models)) for (option in names(fitters)) for (family in c("poisson", "negative_binomial")) {
  m <- models[[name]]
  answers[[paste(name, option, family)]] <- answer(m[1], m[2], m[3], option, family)
}
write_reference("zeros", answers)

# Samples in which a limit that cuts off some zeros is higher than pscl's maximum.
sampled <- function(data, count, zero, rows) {
  fit <- fitters$zero_inflation(as.formula(paste(count, "|", zero)), dataset(data)[rows, ], dist = "negbin")
  list(data = data, formula = count, zero = paste("~", zero), rows = rows - 1, coef = unname(coef(fit)), loglik = fit$loglik)
}
write_reference("mixtures", list(
  articles = sampled("pscl/bioChemists", "art ~ fem + kid5 + ment", "ment + kid5", c(
    14, 15, 33, 34, 39, 40, 48, 55, 58, 63, 71, 81, 84, 100, 126, 129, 130, 131, 145, 148, 152, 154, 161, 190,
    198, 200, 206, 222, 235, 248, 272, 280, 289, 294, 297, 301, 308, 319, 321, 341, 348, 358, 362, 376, 378,
    381, 394, 395, 406, 412, 414, 427, 429, 430, 432, 433, 459, 465, 469, 476, 477, 480, 487, 494, 495, 506,
    507, 517, 521, 522, 530, 546, 564, 580, 588, 610, 620, 632, 634, 657, 683, 686, 687, 710, 719, 745, 753,
    776, 790, 791, 806, 818, 826, 853, 855, 857, 878, 897, 908, 914
  )),
  affairs = sampled("AER/Affairs", "affairs ~ age + religiousness + rating", "age + rating", c(
    11, 19, 23, 33, 38, 52, 54, 77, 93, 106, 113, 120, 152, 157, 164, 175, 179, 201, 203, 210, 211, 215, 216,
    218, 232, 235, 246, 298, 308, 312, 315, 316, 322, 334, 354, 356, 397, 398, 399, 417, 419, 432, 481, 499,
    521, 540, 549, 551, 581, 594
  ))
))
