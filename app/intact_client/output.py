"""Where a scored table is written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from intact_client.data import Data
from intact_client.errors import IntactError

Format = Literal["csv", "parquet", "json"]
Output = str | os.PathLike[str] | IO[bytes]
FORMATS: dict[str, Format] = {".csv": "csv", ".parquet": "parquet", ".json": "json"}


def format_of(output: Output) -> Format:
    if not isinstance(output, str | os.PathLike):
        return "csv"
    if format := FORMATS.get(Path(output).suffix.lower()):
        return format
    raise IntactError("The output's name must end in .csv, .parquet or .json.")


@contextmanager
def opened(output: Output, data: Data) -> Iterator[IO[bytes]]:
    """A path gets a private file, which replaces an earlier one only once it is whole."""
    if not isinstance(output, str | os.PathLike):
        yield output
        return
    path = Path(output)
    if isinstance(data, str | os.PathLike) and path.exists() and path.samefile(data):
        raise IntactError("The output would overwrite the file of patients.")
    if not path.parent.is_dir():
        raise IntactError(f"There is no folder {path.parent} for the output.")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
