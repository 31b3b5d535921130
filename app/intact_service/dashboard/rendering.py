"""Templates to HTML. Every value is escaped, and none is ever marked as safe."""

import hashlib
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from intact_service.dashboard.charts import Axis
from intact_service.studies import cautions, spec
from intact_service.wording import (
    answers,
    figures,
    frequencies,
    measures,
    phrases,
    side_by_side,
    studies,
    times,
    verdicts,
)

STATIC = Path(__file__).with_name("static")
_OWN_ADDRESS = re.compile(r'\s(?:href|src|action|formaction|data-follow)="(?=/)')
"""Only a template can have written this: in a value, the quotation mark is escaped."""


def _static_url(name: str) -> str:
    """It changes with the file, so that no browser pairs a new page with an old style."""
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:8]}"


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "Axis": Axis,
    "answers": answers,
    "cautions": cautions,
    "figures": figures,
    "frequencies": frequencies,
    "measures": measures,
    "phrases": phrases,
    "side_by_side": side_by_side,
    "spec": spec,
    "studies": studies,
    "verdicts": verdicts,
    "static": {file.name: _static_url(file.name) for file in STATIC.iterdir()},
}
_templates.filters |= {
    "count": lambda count: "suppressed" if count is None else f"{count:,}",
    "by_size": lambda rows, field: sorted(rows, key=lambda row: -abs(getattr(row, field))),
    "method": lambda method: phrases.METHOD_NAMES.get(method, method),
    "moment": times.moment,
    "number": figures.number,
    "p_value": lambda p: "p < 0.001" if p < 0.001 else f"p = {p:.3f}",
    "percent": lambda share: f"{share:.0%}",
    "plain": lambda value: f"{value:.0f}" if abs(value) >= 1e5 else f"{value:.5g}",
    "sentence": phrases.sentence,
    "spoken": phrases.spoken,
    "when": lambda moment: f"{moment.day} {moment:%b %Y, %H:%M} UTC",
}


def render(template: str, prefix: str = "", /, **context: Any) -> str:
    """Templates write addresses from the service's own root, and they get the `prefix` here."""
    html = _templates.get_template(f"{template}.html").render(context)
    return _OWN_ADDRESS.sub(rf"\g<0>{prefix}", html) if prefix else html


def compile_templates() -> None:
    """Spare the first visitor of each page the wait."""
    for name in _templates.list_templates():
        _templates.get_template(name)
