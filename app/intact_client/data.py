"""Paths, records and data frames, as the bodies of requests."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from decimal import Decimal
from typing import IO, Any, Protocol


class Frame(Protocol):
    """A pandas or polars data frame."""

    @property
    def columns(self) -> Any: ...


Record = Mapping[str, Any]
Rows = Iterable[Record] | Frame
Data = str | os.PathLike[str] | Rows
SMALL_CELLS, SMALL_BYTES = 100_000, 2 * 2**20
"""Up to this size the service reads JSON at once, where Parquet would wait for a new process."""


def as_record(row: Any) -> Record:
    """From a mapping, a row of a pandas frame, or a frame of one row."""
    if not hasattr(row, "columns"):
        return dict(row)
    if len(row) != 1:
        raise ValueError(f"The data frame has {len(row):,} rows. For several, call predict.")
    return as_records(row)[0]


def as_records(rows: Any) -> list[Record]:
    if isinstance(rows, Mapping):
        raise TypeError("Give a list of records or a data frame, not one mapping.")
    if hasattr(rows, "to_dicts"):
        # By way of text, as the service reads Parquet: a 32-bit 70.1 is not 70.09999847.
        narrow = (column for column in rows if str(column.dtype) == "Float32")
        return list(rows.with_columns(*(c.cast(str).cast(float) for c in narrow)).to_dicts())
    if not hasattr(rows, "columns"):
        return list(rows)
    # A named index, such as patients' ids, is a column too.
    if named := [n for n in rows.index.names if n is not None and n not in rows.columns]:
        rows = rows.reset_index(named)
    if not rows.columns.is_unique:
        raise ValueError("Two columns of the data frame have the same name.")
    return list(rows.to_dict("records"))


def file_name(data: Data) -> str | None:
    if not isinstance(data, str | os.PathLike):
        return None
    return os.fsencode(os.path.basename(data)).decode(errors="replace")


@contextmanager
def as_file(data: Data) -> Iterator[IO[bytes]]:
    """A file is sent as it is, for the service to read."""
    if isinstance(data, str | os.PathLike):
        with open(data, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())  # a pipe has no length
    elif hasattr(data, "write_parquet"):
        yield io.BytesIO(_polars_bytes(data))
    else:
        yield io.BytesIO(to_json(as_records(data)))


def _polars_bytes(frame: Any) -> bytes:
    if 0 < frame.height * frame.width <= SMALL_CELLS:
        with suppress(TypeError):  # JSON has no durations, for one
            if len(text := to_json(as_records(frame))) <= SMALL_BYTES:
                return text
    frame.write_parquet(parquet := io.BytesIO())
    return parquet.getvalue()


def to_json(content: Any) -> bytes:
    """NaN and infinity are sent as such: the service takes one as missing and refuses the other."""
    return json.dumps(content, default=_plain, separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays, and pandas' lists of columns
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A value of type {type(value).__name__} cannot be sent.")
