# Fits one R peer on one thread. Usage: Rscript peers.R grf|dbarts FOLDER
# Reads FOLDER/rows.csv (the arm's code from 0, the outcome, then covariates) and FOLDER/held_out.csv
# (covariates). Writes FOLDER/effects.csv (held-out rows by arms after the control) and
# FOLDER/seconds, the processor's time.
args <- commandArgs(trailingOnly = TRUE)
read <- function(name) unname(as.matrix(read.csv(file.path(args[2], name), header = FALSE))) + 0
rows <- read("rows.csv")
new <- read("held_out.csv")
arm <- rows[, 1] + 1
arms <- max(arm)
y <- rows[, 2]
x <- rows[, -(1:2), drop = FALSE]
invisible(loadNamespace(args[1]))
set.seed(0)

clock <- function() sum(proc.time()[1:2])
start <- clock()
if (args[1] == "grf") {
  forest <- grf::multi_arm_causal_forest(x, y, factor(arm), num.threads = 1, seed = 0)
  seconds <- clock() - start
  effects <- predict(forest, new, num.threads = 1)$predictions[, , 1]
} else {
  # Every arm has an indicator, the control too, as when dbarts expands a factor.
  with_arm <- function(x, arm) cbind(x, diag(arms)[rep_len(arm, nrow(x)), ])
  # dbarts predicts while it samples, so its time includes every arm's predictions.
  fit <- dbarts::bart(
    with_arm(x, arm), y, do.call(rbind, lapply(seq_len(arms), with_arm, x = new)),
    ntree = 200, nchain = 1, nskip = 1000, ndpost = 1000, nthread = 1,
    keeptrainfits = FALSE, verbose = FALSE, seed = 0
  )
  seconds <- clock() - start
  draws <- if (all(y %in% 0:1)) pnorm(fit$yhat.test) else fit$yhat.test
  means <- matrix(colMeans(draws), ncol = arms)
  effects <- means[, -1] - means[, 1]
}
write.table(effects, file.path(args[2], "effects.csv"), sep = ",", row.names = FALSE, col.names = FALSE)
cat(seconds, file = file.path(args[2], "seconds"))
