# ROC curves from pROC, calibration from rms::val.prob and binormal fits from ordinal::clm.
source("tests/reference/common.R")
suppressMessages(library(pROC))

# Data set, outcome, event, two scores with their directions, and a variable that splits the rows.
cases <- list(
  list("MASS/birthwt", "low", 1, "lwt", "lower", "age", "lower", "smoke"),
  list("MASS/Pima.tr2", "type", "Yes", "glu", "higher", "bp", "higher", "npreg > 2"),
  list("MASS/biopsy", "class", "malignant", "V1", "higher", "V6", "higher", "V5 > 2"),
  list("MASS/Melanoma", "ulcer", 1, "thickness", "higher", "time", "lower", "sex"),
  list("MASS/crabs", "sex", "M", "RW", "lower", "CL", "lower", "sp"),
  list("MASS/cats", "Sex", "M", "Hwt", "higher", "Bwt", "higher", "Bwt > 2.4"),
  list("datasets/mtcars", "am", 1, "mpg", "higher", "hp", "lower", "vs"),
  list("datasets/infert", "case", 1, "spontaneous", "higher", "parity", "higher", "age > 30"),
  list("carData/Mroz", "lfp", "yes", "lwg", "higher", "inc", "lower", "wc"),
  list("carData/Cowles", "volunteer", "yes", "extraversion", "higher", "neuroticism", "higher", "sex"),
  list("carData/TitanicSurvival", "survived", "yes", "age", "lower", "I(age > 12)", "lower", "sex"),
  list("carData/Wells", "switch", "yes", "arsenic", "higher", "distance", "lower", "association")
)

curve_of <- function(y, x, direction) {
  roc(y, x, levels = 0:1, direction = if (direction == "higher") "<" else ">", quiet = TRUE)
}

test_of <- function(a, b, paired) {
  test <- roc.test(a, b, method = "delong", paired = paired)
  list(statistic = unname(test$statistic), p = test$p.value, ci = as.numeric(test$conf.int))
}

partial <- function(curve, focus, correct) {
  as.numeric(auc(curve, partial.auc = c(1, 0.8), partial.auc.focus = focus,
                 partial.auc.correct = correct, allow.invalid.partial.auc.correct = TRUE))
}

best <- function(curve, method, weights = c(1, 0.5)) {
  found <- coords(curve, "best", best.method = method, best.weights = weights)
  list(sensitivity = I(found$sensitivity), specificity = I(found$specificity))
}

# Runs of one class are merged only to spare clm thresholds; the likelihood's maximum is the same.
binormal <- function(y, x) {
  counts <- table(x, y)
  kind <- sign(counts[, 2]) - sign(counts[, 1])
  run <- cumsum(c(TRUE, diff(kind) != 0 | kind[-1] == 0))
  if (max(run) > 400) return(NULL)
  rows <- na.omit(data.frame(rating = ordered(run[match(x, sort(unique(x)))]), y))
  fit <- ordinal::clm(rating ~ y, scale = ~y, data = rows, link = "probit",
                      control = list(gradTol = 1e-9, relTol = 1e-10))
  b <- exp(-unname(fit$zeta))
  list(a = unname(fit$beta) * b, b = b)
}

# Fit to the odd rows and judge the risks of the even ones.
calibration <- function(y, x1, x2) {
  rows <- data.frame(y, x1, x2)
  odd <- seq_along(y) %% 2 == 1
  new <- na.omit(rows[!odd, ])
  # type = "response" would clamp the log odds at 30.
  risk <- pmin(plogis(predict(tight_glm(y ~ x1 + x2, binomial, rows[odd, ]), new)), 1 - 2^-53)
  line <- tight_glm(new$y ~ qlogis(risk), binomial)
  large <- tight_glm(new$y ~ offset(qlogis(risk)), binomial)
  group <- droplevels(cut(risk, c(-1, unique(quantile(risk, 1:10 / 10)))))
  observed <- rowsum(cbind(new$y, 1 - new$y), group)
  expected <- rowsum(cbind(risk, 1 - risk), group)
  c(as.list(rms::val.prob(risk, new$y, pl = FALSE)), list(
    line = unname(coef(line)), line_se = unname(sqrt(diag(vcov(line)))),
    large = unname(c(coef(large), sqrt(vcov(large)))),
    hosmer_lemeshow = sum((observed - expected)^2 / expected)
  ))
}

answer <- function(case) {
  names(case) <- c("data", "outcome", "event", "a", "a_direction", "b", "b_direction", "split")
  data <- dataset(case$data)
  value <- function(text) as.numeric(eval(str2lang(text), data))
  y <- as.integer(data[[case$outcome]] == case$event)
  x <- value(case$a)
  a <- curve_of(y, x, case$a_direction)
  b <- curve_of(y, value(case$b), case$b_direction)
  first <- value(case$split) == min(value(case$split))
  halves <- lapply(list(first, !first), function(rows) curve_of(y[rows], x[rows], case$a_direction))
  middle <- median(x, na.rm = TRUE)
  set.seed(1)
  c(case, list(
    auc = as.numeric(a$auc), se = sqrt(var(a)), wald = as.numeric(ci.auc(a))[c(1, 3)],
    partial = c(partial(a, "sp", FALSE), partial(a, "sp", TRUE),
                partial(a, "se", FALSE), partial(a, "se", TRUE)),
    partial_ci = as.numeric(ci.auc(auc(a, partial.auc = c(1, 0.8)), boot.n = 4000))[c(1, 3)],
    band = as.numeric(ci.se(a, specificities = 0.7, boot.n = 4000))[c(1, 3)],
    sensitivity_at_70 = coords(a, 0.7, input = "specificity")$sensitivity,
    middle = middle,
    at_middle = as.list(coords(a, middle, ret = c("tp", "fp", "fn", "tn", "ppv", "npv", "accuracy"))),
    youden = best(a, "youden"), corner = best(a, "closest.topleft"),
    cost = best(a, "youden", c(3, 0.2)),
    paired = test_of(a, b, TRUE), unpaired = test_of(halves[[1]], halves[[2]], FALSE),
    binormal = binormal(y, if (case$a_direction == "higher") x else -x),
    calibration = calibration(y, x, value(case$b))
  ))
}

write_reference("accuracy", setNames(lapply(cases, answer), sapply(cases, `[[`, 1)))
