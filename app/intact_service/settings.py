"""Settings, read from `INTACT_*` environment variables."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MIB = 2**20
JSON_BYTES = 64 * MIB
Origins = Annotated[
    tuple[Annotated[str, Field(pattern=r"^https?://[a-z0-9.:\[\]_-]+$")], ...],
    NoDecode,
    BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v),
]
RootPath = Annotated[
    str,
    Field(pattern=r"^(/[A-Za-z0-9_~-][A-Za-z0-9_~.-]*)*$"),
    BeforeValidator(lambda v: v.rstrip("/") if isinstance(v, str) else v),
]
PORT = 8000
Port = Annotated[
    int,
    Field(ge=0, le=65535),
    # Kubernetes sets INTACT_PORT=tcp://ADDRESS:PORT in every pod beside a Service named intact.
    BeforeValidator(lambda v: PORT if isinstance(v, str) and v.startswith("tcp://") else v),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="INTACT_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Port = PORT
    root_path: RootPath = ""
    url_file: Path | None = None
    data_dir: Path = Path(".intact")
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    cors_origins: Origins = ()
    embed_origins: Origins = ()
    session_hours: float = Field(8, gt=0, le=24 * 30)
    cds_trust_file: Path | None = None
    demo_survival: bool = True

    max_upload_bytes: PositiveInt = 1024 * MIB
    max_json_bytes: PositiveInt = JSON_BYTES
    max_unpacked_bytes: PositiveInt = 1024 * MIB
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 2_000
    max_cells: PositiveInt = 100_000_000
    max_batch_records: PositiveInt = 100_000
    max_queued_jobs: PositiveInt = 1_000
    max_connections: PositiveInt = 1_000
    client_timeout_seconds: PositiveInt = 20
    model_cache_bytes: PositiveInt = 1024 * MIB
    worker_timeout_seconds: int = Field(15, ge=3)
    fit_niceness: int = Field(10, ge=0, le=19)

    def private_file(self, name: str) -> Path:
        """A path in the data folder, which is made for its owner alone if it is absent."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve() / name
