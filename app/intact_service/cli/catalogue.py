"""Listing and managing what a service holds. Each group by itself lists."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from intact_service.cli import display
from intact_service.cli.display import listing, note, say
from intact_service.cli.session import Reading, Ref, Session, connected, grouped
from intact_service.cli.training import follow

app = typer.Typer()
Id = Annotated[str, typer.Argument(metavar="ID")]
Command = Callable[..., None]


def _group(name: str) -> Callable[[Command], typer.Typer]:
    """Make a group from its `list` command, which also runs when no other is named."""

    def make(list_items: Command) -> typer.Typer:
        command, group = connected(list_items), typer.Typer(cls=_ListsByDefault)
        group.command("list", help="List them. This is the default.")(command)
        app.add_typer(group, name=name, help=list_items.__doc__)
        return group

    return make


class _ListsByDefault(typer.core.TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


@_group("models")
def models(session: Session, name: str | None = None) -> None:
    """List, show, promote and roll back versions."""
    fields = "model", "aliases", "method", "created_at", "description"
    session.give(session.client.models(name), lambda items: listing(items, *fields))


@models.command("show")
@connected
def show_model(session: Session, ref: Ref) -> None:
    """Show what a version estimates, and the covariates that it takes."""

    def show(version: dict[str, Any]) -> None:
        say(f"{version['model']} ({version['method']}): {display.comparison(version['study'])}")
        for line in *version["description"].splitlines(), *version["warnings"], "":
            say(line)
        display.inputs(version["input_schema"])

    session.give(session.client.model(ref), show)


@models.command()
@connected
def promote(session: Session, ref: Ref, alias: str = "current") -> None:
    """Have a version answer for its model's name, or for another alias."""
    session.give(session.client.promote(ref, alias), _show_alias)


@models.command()
@connected
def rollback(session: Session, name: str, alias: str = "current") -> None:
    """Undo the latest promotion."""
    session.give(session.client.roll_back(name, alias), _show_alias)


def _show_alias(alias: dict[str, Any]) -> None:
    say(f"{alias['name']}@{alias['alias']} is {alias['name']}:{alias['version']}.")


@_group("jobs")
def jobs(session: Session, limit: int = 20) -> None:
    """List, wait for and cancel jobs."""
    session.give(session.client.jobs(limit), _show_jobs)


@jobs.command("show")
@connected
def show_job(session: Session, job_id: Id) -> None:
    """Show a job as it is now."""
    session.give(session.client.job(job_id), lambda job: _show_jobs([job]))


@jobs.command()
@connected
def wait(session: Session, job_id: Id) -> None:
    """Wait for a job to end."""
    follow(session, session.client.job(job_id))


@jobs.command()
@connected
def cancel(session: Session, job_id: Id) -> None:
    """Stop a job. One that has ended stays as it is."""
    session.give(session.client.cancel(job_id), lambda job: _show_jobs([job]))


def _show_jobs(items: list[dict[str, Any]]) -> None:
    shown = (job | {"progress": f"{job['progress']:.0%}"} for job in items)
    listing(shown, "id", "name", "status", "progress", "model", "created_at", "error")


@_group("datasets")
def datasets(session: Session) -> None:
    """List, upload and delete data sets."""

    def show(items: list[dict[str, Any]]) -> None:
        shown = (item | {"columns": len(item["columns"])} for item in items)
        listing(shown, "id", "name", "rows", "columns", "created_at")

    session.give(session.client.datasets(), show)


@datasets.command()
@connected
def upload(session: Session, file: Path, read: Reading = None) -> None:
    """Store a file, and show its columns."""

    def show(dataset: dict[str, Any]) -> None:
        for line in f"Data set {dataset['id']} has {dataset['rows']:,} rows.", *dataset["notes"]:
            say(line)
        listing(dataset["columns"], "name", "type", "missing")

    session.give(session.client.upload(file, grouped(read)), show)


@datasets.command("delete")
@connected
def delete_dataset(session: Session, dataset_id: Id) -> None:
    """Remove a data set's rows. Its models go on answering."""
    deleted = session.client.delete_dataset(dataset_id)
    session.give(deleted, lambda _: say(f"Deleted. {deleted['note'] or ''}".strip()))


@_group("keys")
def keys(session: Session) -> None:
    """List, create and revoke keys."""
    fields = "id", "name", "scopes", "created_at", "revoked_at"
    session.give(session.client.keys(), lambda items: listing(items, *fields))


@keys.command()
@connected
def create(
    session: Session,
    name: str,
    scopes: Annotated[
        list[str],
        typer.Option("--scope", "--scopes", help="predict, cohort, train or admin; or several."),
    ] = ["predict"],  # noqa: B006 - never changed
) -> None:
    """Make a key, and print only its secret."""
    wanted: Any = [scope.strip() for text in scopes for scope in text.split(",")]
    key = session.client.create_key(name, wanted)
    note(f"Key {key['id']} has the scopes {', '.join(key['scopes'])}. It is shown only this once.")
    session.give(key, lambda key: say(key["key"]))


@keys.command()
@connected
def revoke(session: Session, key_id: Id) -> None:
    """Have a key stop working."""
    session.client.revoke_key(key_id)
    session.give({"id": key_id}, lambda _: say("Revoked."))


@_group("mappings")
def mappings(session: Session) -> None:
    """List, set and delete the mappings behind CDS Hooks."""
    session.give(session.client.mappings(), _show_mappings)


@mappings.command("set")
@connected
def set_mapping(session: Session, mapping_id: Id, file: Path) -> None:
    """Offer a model over CDS Hooks, by the mapping in a JSON file."""
    try:
        mapping = json.loads(file.read_bytes())
    except ValueError as error:
        raise typer.BadParameter(f"{file} is not JSON: {error}.") from None
    session.give(session.client.set_mapping(mapping_id, mapping), lambda m: _show_mappings([m]))


@mappings.command("delete")
@connected
def delete_mapping(session: Session, mapping_id: Id) -> None:
    """Withdraw a mapping's services."""
    session.client.delete_mapping(mapping_id)
    session.give({"id": mapping_id}, lambda _: say("Deleted."))


def _show_mappings(items: list[dict[str, Any]]) -> None:
    listing((item | item["spec"] for item in items), "id", "model", "hooks", "title", "updated_at")
