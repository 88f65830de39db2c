source("tests/reference/common.R")
suppressMessages(library(rms))

birthwt <- dataset("MASS/birthwt")
fit <- lrm(low ~ age + lwt + smoke + ui, birthwt, x = TRUE, y = TRUE, eps = 1e-12, maxit = 50)
samples <- 20

# validate() draws each sample by one call of sample(), so the same seed gives the same samples.
set.seed(1)
validated <- validate(fit, B = samples)
set.seed(1)
drawn <- replicate(samples, paste(tabulate(sample(nrow(birthwt), replace = TRUE), nrow(birthwt)), collapse = ""))
corrected <- validated[, "index.corrected"]

pima <- dataset("MASS/Pima.te")
risk <- predict(tight_glm(type == "Yes" ~ glu + bmi + ped, binomial, dataset("MASS/Pima.tr")), pima, type = "response")
event <- pima$type == "Yes"
external <- val.prob(risk, event, pl = FALSE)
curves <- lapply(split(seq_along(risk), pima$age >= 30), function(rows) {
  pROC::roc(event[rows], risk[rows], direction = "<", quiet = TRUE)
})

write_reference("validation", list(
  drawn = drawn,
  optimism = list(
    auc = (corrected[["Dxy"]] + 1) / 2, brier = corrected[["B"]],
    calibration_intercept = corrected[["Intercept"]], calibration_slope = corrected[["Slope"]]
  ),
  external = list(
    auc = external[["C (ROC)"]], brier = external[["Brier"]],
    calibration_intercept = external[["Intercept"]], calibration_slope = external[["Slope"]]
  ),
  subgroups = list(
    auc = unname(vapply(curves, function(curve) as.numeric(curve$auc), 0)),
    z = unname(pROC::roc.test(curves[[1]], curves[[2]], paired = FALSE)$statistic)
  )
))
