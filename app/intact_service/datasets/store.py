"""Typed tables in the database, as Parquet."""

import io
from collections.abc import Collection, Sequence
from datetime import datetime

import polars as pl
from pydantic import BaseModel, Field
from sqlalchemy import select

from intact_service.audit import trail as audit
from intact_service.datasets.columns import ColumnType, column_type
from intact_service.datasets.table import Columns, as_frame
from intact_service.storage.blobs import read_blob, staged_blob
from intact_service.storage.database import Database
from intact_service.storage.paging import Page, Paging, read_page
from intact_service.storage.tables import DatasetRow

MAX_NAME = 255


class Column(BaseModel):
    name: str = Field(examples=["age"])
    type: ColumnType
    missing: int = Field(description="The number of rows without a value.")


class Dataset(BaseModel):
    id: str
    name: str | None = Field(description="By default, its file's.", examples=["nhefs.csv"])
    rows: int = Field(examples=[1629])
    columns: list[Column]
    notes: list[str] = Field(description="What the file held besides the table, such as a title.")
    created_at: datetime


def save_dataset(
    db: Database, table: Columns, notes: Sequence[str] = (), name: str | None = None
) -> Dataset:
    frame = as_frame(table)
    frame.write_parquet(parquet := io.BytesIO(), compression="lz4", statistics=False)
    columns = [
        Column(name=title, type=column_type(column), missing=column.null_count()).model_dump()
        for title, column in table.items()
    ]
    name = "".join(filter(str.isprintable, " ".join((name or "")[:MAX_NAME].split()))) or None
    with staged_blob(db, parquet.getvalue()) as blob_id, db.transaction() as session:
        row = DatasetRow(
            name=name, rows=frame.height, columns=columns, notes=list(notes), blob_id=blob_id
        )
        session.add(row)
        session.flush()
        audit.record(session, "dataset.upload", row.id, rows=row.rows)
    return Dataset.model_validate(row, from_attributes=True)


def get_dataset(db: Database, dataset_id: str) -> Dataset:
    return Dataset.model_validate(db.find(DatasetRow, dataset_id, "data set"), from_attributes=True)


def list_datasets(db: Database, paging: Paging) -> Page[Dataset]:
    return read_page(db, select(DatasetRow).order_by(DatasetRow.created_at.desc()), Dataset, paging)


def column_names(db: Database, dataset_id: str) -> set[str]:
    return {column.name for column in get_dataset(db, dataset_id).columns}


def load_columns(db: Database, dataset_id: str, names: Collection[str]) -> Columns:
    row = db.find(DatasetRow, dataset_id, "data set")
    stored = {column["name"]: f"c{position}" for position, column in enumerate(row.columns)}
    wanted = {name: stored[name] for name in names}
    if not wanted:
        return {}
    frame = pl.read_parquet(read_blob(db, row.blob_id), columns=list(wanted.values()))
    return {name: frame[label].rename("") for name, label in wanted.items()}
