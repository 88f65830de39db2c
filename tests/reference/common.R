# Shared by the reference scripts. `make reference` runs each one from the project's root.

# A public data set, named as in "MASS/birthwt", with text levels sorted without regard to case.
dataset <- function(name) {
  csv <- system2(".venv/bin/python", c("tests/reference/export.py", name), stdout = TRUE)
  data <- read.csv(text = csv, check.names = FALSE, na.strings = "")
  data[] <- lapply(data, function(x) {
    if (!is.character(x)) return(x)
    values <- unique(x[!is.na(x)])
    if (all(values %in% c("True", "False"))) return(x == "True")
    factor(x, values[order(tolower(values), method = "radix")])
  })
  data
}

# glm() stops early and takes its SEs from the step before the last, so refit from its estimate.
# An aliased design keeps the default epsilon, which is also R's rank tolerance.
tight_glm <- function(...) {
  call <- match.call(stats::glm, sys.call())
  call[[1]] <- quote(stats::glm)
  call$control <- list(maxit = 200)
  fit <- eval(call, parent.frame())
  if (!anyNA(coef(fit))) call$control$epsilon <- 1e-13
  for (again in 1:8) {
    call$start <- replace(coef(fit), is.na(coef(fit)), 0)
    fit <- eval(call, parent.frame())
  }
  fit
}

write_reference <- function(name, answers) {
  lines <- vapply(answers, function(answer) {
    jsonlite::toJSON(answer, digits = I(13), auto_unbox = TRUE, na = "null", null = "null")
  }, "")
  keys <- vapply(names(answers), function(key) jsonlite::toJSON(key, auto_unbox = TRUE), "")
  body <- paste0(keys, ": ", lines, collapse = ",\n")
  writeLines(c("{", body, "}"), sprintf("tests/reference/%s.json", name))
}
