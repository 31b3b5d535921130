"""Several arms in a network that has two sides, the controls and the treated.

Each arm but the control has an indicator among the last design columns. A term without one is
shared by all those arms. So an arm departs from the others only by the terms that its data asks
for, and a study of two arms has no indicator at all.
"""

import numpy as np

from intact_models.arrays import Floats, Integers


def indicators(arm: Integers, arms: int) -> Floats:
    """Columns × rows."""
    return np.asarray(np.arange(1, arms if arms > 2 else 1)[:, None] == arm, np.float32)


def sides(arms: int) -> Integers:
    return np.arange(arms).clip(0, 1)


def in_every_arm(x: Floats, arms: int) -> Floats:
    """The design columns of all rows as if in the first arm, then in the second, and so on."""
    copies = np.concatenate([x] * arms, 1)
    marks = indicators(np.arange(arms).repeat(x.shape[1]), arms)
    copies[len(x) - len(marks) :] = marks
    return copies


def by_arm(by_side: Floats, arms: int) -> Floats:
    """Members × arms × rows, from members × sides × the rows of `in_every_arm`."""
    return by_side.reshape(len(by_side), 2, arms, -1)[:, sides(arms), np.arange(arms)]
