# Fits one peer. Usage: Rscript peers.R grf|aft_bart|cox|cox_interactions FOLDER HORIZON THREADS
# Reads FOLDER/rows.csv (treatment, time, cause, then covariates; the cause is 0 for censored, 1 for
# the event and 2 for a competing one) and FOLDER/held_out.csv (covariates). Writes
# FOLDER/effects.csv (each held-out row's effect on the risk and on the restricted mean) and
# FOLDER/seconds. Needs the packages grf, BART and survival.
args <- commandArgs(trailingOnly = TRUE)
peer <- args[1]
horizon <- as.numeric(args[3])
threads <- as.integer(args[4])
read <- function(name) unname(as.matrix(read.csv(file.path(args[2], name), header = FALSE))) + 0
rows <- read("rows.csv")
new <- read("held_out.csv")
w <- rows[, 1]
time <- rows[, 2]
cause <- rows[, 3]
x <- rows[, -(1:3), drop = FALSE]
causes <- seq_len(max(cause))
invisible(loadNamespace(switch(peer, grf = "grf", aft_bart = "BART", "survival")))
set.seed(0)

# With one thread the processor's time is used, which other work on the machine does not inflate.
clock <- function() if (threads == 1) sum(proc.time()[1:2]) else proc.time()[["elapsed"]]
seconds <- 0
timed <- function(fit) {
  start <- clock()
  force(fit)
  seconds <<- seconds + clock() - start
  fit
}

# The models of both arms predict for the held-out rows as controls, and then as treated.
both_w <- rep(0:1, each = nrow(new))
both_x <- rbind(new, new)
contrast <- function(levels) levels[both_w == 1, ] - levels[both_w == 0, ]

# The risk and the restricted mean from each cause's cumulative hazard (rows by times), taken to
# jump at `times`. Those who leave at a time are shared among the causes by their hazards' jumps.
measures <- function(hazards, times) {
  jumps <- function(m) m - cbind(0, m[, -ncol(m), drop = FALSE])
  total <- Reduce(`+`, hazards)
  leaving <- jumps(1 - exp(-total))
  share <- jumps(hazards[[1]]) / pmax(jumps(total), 1e-300)
  cbind(rowSums(leaving * share), horizon - leaving %*% pmax(horizon - times, 0))
}

fit_grf <- function() {
  effect <- function(target, y, d) {
    forest <- timed(grf::causal_survival_forest(
      x, y, w, as.numeric(d),
      target = target, horizon = horizon, fast.logrank = TRUE, num.threads = threads, seed = 0
    ))
    predict(forest, new, num.threads = threads)$predictions
  }
  # After a competing event the event never comes: its time is uncensored, and past the horizon.
  never <- ifelse(cause == 2, max(time, horizon) + 1, time)
  risk <- -effect("survival.probability", never, cause > 0)
  mean <- effect("RMST", time, cause > 0)
  seconds <<- seconds / 2
  cbind(risk, mean)
}

fit_cox <- function() {
  design <- function(x, w) if (peer == "cox") cbind(x, w) else cbind(x, w, x * w)
  z <- design(x, w)
  times <- sort(unique(time[cause > 0 & time <= horizon]))
  hazards <- lapply(causes, function(k) {
    fit <- timed(survival::coxph(survival::Surv(time, cause == k) ~ z, ties = "efron", x = TRUE))
    base <- timed(survival::survfit(fit, se.fit = FALSE)) # at fit$means
    score <- sweep(design(both_x, both_w), 2, fit$means) %*% ifelse(is.na(coef(fit)), 0, coef(fit))
    outer(exp(drop(score)), c(0, base$cumhaz)[findInterval(times, base$time) + 1])
  })
  contrast(measures(hazards, times))
}

fit_aft_bart <- function() {
  # The model is continuous, so a recorded time stands for the stretch around it: to be event-free
  # at a time is to last halfway to the next. An event at 0 is put in the middle of its stretch.
  distinct <- sort(unique(time))
  beyond <- function(t) (t + c(distinct[-1], max(time))[match(t, distinct)]) / 2
  end <- if (horizon %in% distinct) beyond(horizon) else horizon
  fits <- lapply(causes, function(k) {
    y <- ifelse(cause == 0, beyond(time), ifelse(time == 0, beyond(time) / 2, time))
    # K = 1 spares it survival curves that are not used. It predicts while it samples, so its time
    # includes both arms' predictions.
    capture.output(
      fit <- timed(BART::abart(cbind(x, w), y, cause == k, cbind(both_x, both_w), K = 1))
    )
    kept <- seq(5, 1000, 5) # its own `keepevery` fails, as it does not thin sigma
    list(location = fit$yhat.test[kept, ], scale = tail(fit$sigma, 1000)[kept])
  })
  edges <- unique(c(horizon * (0:30 / 30)^1.5, end))
  middles <- (edges[-1] + edges[-length(edges)]) / 2
  draws <- lapply(1:200, function(draw) {
    if (length(fits) == 1) {
      m <- fits[[1]]$location[draw, ]
      s <- fits[[1]]$scale[draw]
      z <- (log(horizon) - m) / s
      return(cbind(pnorm(log(end), m, s), exp(m + s^2 / 2) * pnorm(z - s) + horizon * pnorm(-z)))
    }
    measures(lapply(fits, function(fit) {
      -pnorm(outer(fit$location[draw, ], log(edges[-1]), "-") / fit$scale[draw], log.p = TRUE)
    }), middles)
  })
  contrast(Reduce(`+`, draws) / length(draws))
}

effects <- switch(peer, grf = fit_grf(), aft_bart = fit_aft_bart(), fit_cox())
stopifnot(all(is.finite(effects)))
write.table(effects, file.path(args[2], "effects.csv"), sep = ",", row.names = FALSE, col.names = FALSE)
cat(seconds, file = file.path(args[2], "seconds"))
