# Writes seeded samples of two groups, and what limma's moderated tests make of them.
suppressMessages(library(limma))
set.seed(7)

json_list <- function(items) paste0("[", paste(items, collapse = ", "), "]")
numbers <- function(values) json_list(sprintf("%.12g", values[!is.na(values)]))

case_of <- function(deviations) {
  points <- length(deviations)
  values <- round(matrix(rnorm(points * 8, sd = deviations), points), 5)
  values[1:3, 5:8] <- values[1:3, 5:8] + c(-0.1, 0.05, 0.02)
  values[4, c(1, 2, 8)] <- NA
  values[5, 6:8] <- NA
  fit <- lmFit(values, cbind(1, rep(0:1, each = 4)))
  table <- topTable(eBayes(fit), coef = 2, number = Inf, sort.by = "none", confint = TRUE)
  p_values <- treat(fit, lfc = log(1.02))$p.value[, 2]
  json_list(sprintf(
    '\n{"base": %s, "head": %s, "low": %.12g, "high": %.12g, "p": %.12g, "holm": %.12g}',
    apply(values[, 1:4], 1, numbers), apply(values[, 5:8], 1, numbers),
    table$CI.L, table$CI.R, p_values, p.adjust(p_values, "holm")
  ))
}

cases <- c(case_of(seq(0.005, 0.05, length.out = 16)), case_of(rep(0.02, 8)))
cat(sprintf('{"limma": "%s", "cases": %s}\n', packageVersion("limma"), json_list(cases)))
