"""Large values, kept in the database so that several hosts need no shared disk.

A blob exists while it has a row in `blobs`, and is in use while a foreign key refers to that row.
The database therefore never lets a blob in use be removed, or a removed one be published.
"""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from intact_service.problems import not_found
from intact_service.storage.database import DATABASE_NOW, FAULTS, Database
from intact_service.storage.tables import BlobChunk, BlobRow, Table, new_id

CHUNK_BYTES = 4 * 2**20
RESERVE_BYTES = 4 * 2**20
"""Left free on SQLite's disk, for heartbeats and for the reason why a job failed."""
ABANDONED_SECONDS = 300
"""An unpublished blob that has not grown for this long has lost its writer."""


@contextmanager
def staged_blob(db: Database, data: bytes) -> Iterator[str]:
    """Write a value and give its id. The caller publishes it by committing a row with that id.

    Each chunk has its own transaction, so other writers never wait long. If the block raises,
    the chunks are removed, at once or by a later `sweep`.
    """
    blob_id, journal = new_id(), 2 * min(len(data), CHUNK_BYTES) + RESERVE_BYTES
    try:
        for position, start in enumerate(range(0, len(data) or 1, CHUNK_BYTES)):
            db.require_room(len(data) - start, journal)
            chunk = {"blob_id": blob_id, "position": position}
            touch = update(BlobRow).filter_by(id=blob_id) if position else insert(BlobRow)
            with db.transaction() as session:
                session.execute(touch.values(id=blob_id, written=DATABASE_NOW))
                session.execute(
                    insert(BlobChunk), chunk | {"data": data[start : start + CHUNK_BYTES]}
                )
        yield blob_id
    except Exception:
        with suppress(*FAULTS):
            discard(db, [blob_id])
        raise


def read_blob(db: Database, blob_id: str) -> bytes:
    chunks = select(BlobChunk.data).filter_by(blob_id=blob_id).order_by(BlobChunk.position)
    data = io.BytesIO()  # filled chunk by chunk, so that the value is in memory only once
    with db.transaction() as session:
        data.writelines(session.scalars(chunks.execution_options(yield_per=1)))
        if session.get(BlobRow, blob_id) is None:
            raise not_found("It was deleted while it was being read.")
    return data.getvalue()


def discard(db: Database, blob_ids: Collection[str]) -> None:
    """Remove those of these blobs that are not in use."""
    _remove(db, BlobRow.id.in_(blob_ids))


def sweep(db: Database) -> int:
    """Remove what killed processes left half written or half deleted. Gives the count of chunks."""
    return _remove(db, BlobRow.written < DATABASE_NOW - ABANDONED_SECONDS)


def _remove(db: Database, which: ColumnElement[bool]) -> int:
    unused = [
        ~exists().where(key.parent == BlobRow.id)
        for table in Table.metadata.tables.values()
        for key in table.foreign_keys
        if key.column.table is BlobRow.__table__
    ]
    loose = select(BlobChunk.blob_id, BlobChunk.position).where(
        ~exists().where(BlobRow.id == BlobChunk.blob_id)
    )
    with db.transaction() as session:
        session.execute(delete(BlobRow).where(which, *unused))
        chunks = session.execute(loose).all()
    for blob_id, position in chunks:
        with db.transaction() as session:
            session.execute(delete(BlobChunk).filter_by(blob_id=blob_id, position=position))
    if chunks:
        db.empty_journal()
    return len(chunks)
