"""Loading a checkpoint to the point where it has answered."""

import multiprocessing
import threading
from multiprocessing.connection import Connection
from typing import Any

import orjson

from intact_models import Checkpoint, CheckpointError, Estimator, as_damage, require, unpack
from intact_service.processes import start_child
from intact_service.registry.agreement import outline
from intact_service.settings import Settings

LOADING_SECONDS = 300
_ONE_AT_A_TIME = threading.Lock()


def load(checkpoint: Checkpoint) -> Estimator[Any]:
    """The first answer loads compiled code, so it is given here and not in a caller's time."""
    with as_damage():
        estimator: Estimator[Any] = Estimator.restore(checkpoint)
        schema = estimator.schema_
        records = [
            {c.name: (c.range or c.levels or [False, True])[end] for c in schema.covariates}
            for end in (0, -1)
        ]
        for seen in True, False:
            prediction = estimator.predict_encoded(schema.encode_records(records), seen)
            require(prediction.finite.all())
            question = estimator.question_
            require(prediction.table.shape[1:3] == (len(question.measures), question.quantities))
    return estimator


def describe_untrusted(checkpoint: Checkpoint, settings: Settings) -> dict[str, Any]:
    """What a version says of its model, from a process of its own that has tried the checkpoint.

    Loaders check their indices. This also stops a file that would hang or exhaust the process.
    """
    for part in checkpoint.parts.values():
        unpack(part)
    ours, theirs = multiprocessing.Pipe(duplex=False)
    with _ONE_AT_A_TIME, ours:
        with theirs:
            child = start_child(_try, settings, checkpoint, theirs)
        try:
            if not ours.poll(LOADING_SECONDS):
                raise CheckpointError(
                    f"The checkpoint gave no answer in {LOADING_SECONDS} seconds."
                )
            found: dict[str, Any] | str = orjson.loads(ours.recv_bytes())
        except EOFError:
            raise CheckpointError("The checkpoint crashed the process that tried it.") from None
        finally:
            child.kill()
            child.join()
    if isinstance(found, str):
        raise CheckpointError(found)
    return found


def describe(estimator: Estimator[Any]) -> dict[str, Any]:
    """The fields of a version that come from its model."""
    return {
        "method": estimator.method,
        "input_schema": estimator.schema_.model_dump(mode="json"),
        "options": estimator.options.model_dump(mode="json"),
        "seed": estimator.seed,
        "metrics": estimator.metrics_,
    }


def _try(_settings: Settings, checkpoint: Checkpoint, pipe: Connection) -> None:
    try:
        estimator = load(checkpoint)
        found = describe(estimator) | {"question": outline(estimator.question_)}
        pipe.send_bytes(orjson.dumps(found))
    except CheckpointError as error:
        pipe.send_bytes(orjson.dumps(str(error)))
