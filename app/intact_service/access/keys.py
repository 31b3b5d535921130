"""Making, checking and revoking keys. Only a key's SHA-256 is stored."""

import hashlib
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select, update

from intact_service.audit import trail as audit
from intact_service.caching import briefly_cached
from intact_service.problems import Problem, StartupError
from intact_service.settings import Settings
from intact_service.storage.database import Database
from intact_service.storage.paging import Page, Paging, read_page
from intact_service.storage.tables import KeyRow, new_id, now

Scope = Literal["predict", "cohort", "train", "admin"]
ALL_SCOPES = frozenset[str](get_args(Scope))
ADMIN_KEY_FILE = "admin.key"


@dataclass(frozen=True)
class Caller:
    key_id: str
    scopes: frozenset[str]
    digest: str = ""
    """Of the key, if the caller has one."""

    def require(self, *any_of: Scope) -> None:
        if self.scopes.isdisjoint(any_of):
            message = f"This needs a key with the scope {' or '.join(any_of)}."
            raise Problem(403, "missing_scope", message)


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=r"^[^\x00-\x1f]{1,100}$", examples=["ward dashboard"])
    scopes: list[Scope] = Field(min_length=1, examples=[["predict"]])


class Key(BaseModel):
    id: str
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str = Field(description="The secret. It is shown this once.")


class Keyring:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        given = settings.admin_key.get_secret_value().strip() if settings.admin_key else None
        if given == "":
            raise StartupError("INTACT_ADMIN_KEY is blank. Give a key, or unset it.")
        self._given_digest = given and digest_of(given)
        self._callers = briefly_cached(self._find_caller)

    async def authenticate(self, key: str) -> Caller:
        return await self._callers.get(digest_of(key))

    async def by_digest(self, digest: str) -> Caller:
        return await self._callers.get(digest)

    def _find_caller(self, digest: str) -> Caller:
        if self._given_digest and hmac.compare_digest(digest, self._given_digest):
            return Caller("INTACT_ADMIN_KEY", ALL_SCOPES, digest)
        with self._db.transaction() as session:
            row = session.scalar(select(KeyRow).filter_by(digest=digest, revoked_at=None))
        if row is None:
            raise Problem(401, "invalid_key", "This key is unknown, or was revoked.")
        scopes = ALL_SCOPES if "admin" in row.scopes else frozenset(row.scopes)
        return Caller(row.id, scopes, digest)

    def create(self, request: KeyRequest) -> NewKey:
        key = _new_secret()
        row = KeyRow(
            id=new_id(),
            name=request.name,
            scopes=sorted(set(request.scopes)),
            digest=digest_of(key),
            revoked_at=None,
        )
        with self._db.transaction() as session:
            session.add(row)
            audit.record(session, "key.create", row.id, name=row.name, scopes=row.scopes)
        return NewKey.model_validate({**vars(row), "key": key})

    def page(self, paging: Paging) -> Page[Key]:
        return read_page(self._db, select(KeyRow).order_by(KeyRow.created_at.desc()), Key, paging)

    def revoke(self, key_id: str) -> None:
        self._db.find(KeyRow, key_id, "key")
        with self._db.transaction() as session:
            active = update(KeyRow).filter_by(id=key_id, revoked_at=None)
            if session.scalar(active.values(revoked_at=now()).returning(KeyRow.id)):
                audit.record(session, "key.revoke", key_id)
        self._callers.clear()

    def provide_admin_key(self) -> Path | None:
        """The admin key's file, made on the first start; None when the settings give the key."""
        if self._settings.admin_key:
            return None
        path = self._settings.private_file(ADMIN_KEY_FILE)
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                print(_new_secret(), file=draft, flush=True)
                with suppress(FileExistsError):  # another process started at the same moment
                    os.link(draft.name, path)
        if not (key := path.read_text().strip()):
            raise StartupError(f"{path} is empty. Delete it to have a new admin key made.")
        row = self._db.insert(KeyRow).values(name="admin", digest=digest_of(key), scopes=["admin"])
        with self._db.transaction() as session:
            session.execute(row.on_conflict_do_nothing())  # a revoked key stays revoked
        return path


def _new_secret() -> str:
    return f"intact_{secrets.token_urlsafe(32)}"


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
