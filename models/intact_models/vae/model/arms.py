"""Several arms in a network that has two sides, the controls and the treated.

The last design columns are the arm's place in their order, which suits doses, and an indicator for
each arm but the control. A term without one of them is shared by all the treated. So an arm departs
from the others only by the terms that its data asks for. A study of two arms has no such column.
"""

import numpy as np

from intact_models.arrays import Floats, Integers


def arm_columns(arm: Integers, arms: int) -> Floats:
    """Columns × rows, as many as there are arms if those are over two."""
    marks = np.vstack([arm / (arms - 1), np.arange(1, arms)[:, None] == arm])
    return marks[: count_columns(arms)].astype(np.float32)


def count_columns(arms: int) -> int:
    return arms if arms > 2 else 0


def sides(arms: int) -> Integers:
    return np.arange(arms).clip(0, 1)


def in_every_arm(x: Floats, arms: int) -> Floats:
    """The design columns of all rows as if in the first arm, then in the second, and so on."""
    copies = np.concatenate([x] * arms, 1)
    marks = arm_columns(np.arange(arms).repeat(x.shape[1]), arms)
    copies[len(x) - len(marks) :] = marks
    return copies


def by_arm(by_side: Floats, arms: int) -> Floats:
    """Members × arms × rows, from members × sides × the rows of `in_every_arm`."""
    return by_side.reshape(len(by_side), 2, arms, -1)[:, sides(arms), np.arange(arms)]
