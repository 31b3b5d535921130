"""What no check on the data can find. Every interface says both where columns are chosen."""

AFTER_TREATMENT = (
    "Choose only covariates that were known before treatment. One measured afterwards biases "
    "every effect, and no check on the data can tell."
)
CENSORED_TIME = (
    "A time to an event needs its status column, or censored times are read as fully observed. "
    "Patients who were censored, or whose outcome is missing, are taken to fare like similar "
    "patients who were followed, and no check on the data can tell."
)
CAUTIONS = AFTER_TREATMENT, CENSORED_TIME
REAL_REPEATS = (
    "Rows that agree in every covariate, the treatment and the outcome are different patients. "
    "If they are copies after all, noise will pass for effects."
)
