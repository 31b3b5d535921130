# ruff: noqa: I001
from .answers.contributions import Contributions as Contributions
from .answers.estimates import Estimates as Estimates, Intervals as Intervals
from .answers.flags import FLAGS as FLAGS
from .answers.prediction import Judgement as Judgement, Prediction as Prediction
from .answers.verdict import Verdict as Verdict, VerdictRule as VerdictRule
from .arrays import (
    Array as Array,
    Floats as Floats,
    Mask as Mask,
    Progress as Progress,
    kernel as kernel,
)
from .data.accepted import also_reading as also_reading
from .data.checks import StudyError as StudyError
from .data.declarations import (
    Declared as Declared,
    LIMIT_SIGN as LIMIT_SIGN,
    Level as Level,
    numbers_among as numbers_among,
)
from .data.fingerprint import fingerprint_rows as fingerprint_rows
from .data.outcome_data import OutcomeData as OutcomeData
from .data.schema import (
    Covariate as Covariate,
    Encoded as Encoded,
    MAX_LEVELS as MAX_LEVELS,
    Schema as Schema,
)
from .data.small_counts import discreet as discreet, is_small as is_small
from .data.spelling import (
    MISSING_WORDS as MISSING_WORDS,
    NUMBER_PATTERNS as NUMBER_PATTERNS,
    OTHER_MARK as OTHER_MARK,
    TRUTH_WORDS as TRUTH_WORDS,
    as_label as as_label,
    merge_spellings as merge_spellings,
    normalise as normalise,
    plain_spelling as plain_spelling,
    read_number as read_number,
)
from .data.study import Study as Study
from .errors import (
    CheckpointError as CheckpointError,
    DataError as DataError,
    FitError as FitError,
    IntactError as IntactError,
)
from .estimator import Estimator as Estimator
from .evidence.cohort import endings as endings
from .evidence.disclosure import shown as shown
from .evidence.inputs import LeftOutRows as LeftOutRows
from .evidence.preferences import Preferences as Preferences
from .evidence.parts import BaselineRow as BaselineRow, Group as Group, Histogram as Histogram
from .evidence.report import Report as Report
from .forest.causal_forest import CausalForest as CausalForest
from .methods import METHODS as METHODS
from .pipeline import (
    evaluate as evaluate,
    evaluate_study as evaluate_study,
    fit_with_report as fit_with_report,
)
from .question.measures import MEASURES as MEASURES
from .question.outcomes import OUTCOMES as OUTCOMES, OutcomeType as OutcomeType
from .question.question import (
    MAX_ARMS as MAX_ARMS,
    MAX_OUTCOMES as MAX_OUTCOMES,
    Question as Question,
)
from .storage.checkpoint import (
    Checkpoint as Checkpoint,
    as_damage as as_damage,
    open_archive as open_archive,
    require as require,
    unpack as unpack,
)
from .storage.upgrades import upgrade_report as upgrade_report, upgrade_schema as upgrade_schema
from .vae.intact_vae import IntactVAE as IntactVAE
