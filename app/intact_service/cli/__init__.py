"""The `intact` command. Each command imports what it needs, so that `--help` is quick."""

from typing import Annotated

import typer

from intact_service import __version__
from intact_service.cli import catalogue, evidence, local, predicting, training

app = typer.Typer(
    help="Each patient's treatment effect, behind a REST service.",
    epilog="Exit status: 0 done, 1 refused, 2 wrong usage, 3 service unavailable, 4 key refused, "
    "5 job failed, 6 some rows unanswered.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for commands in training, predicting, evidence, catalogue, local:
    app.add_typer(commands.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"Intact {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
