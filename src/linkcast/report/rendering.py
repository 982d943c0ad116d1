"""HTML from templates. Every value is escaped, so users' text stays text."""

from functools import cache
from typing import Any


def render(template: str, **values: Any) -> str:
    html: str = _environment().get_template(template).render(values)
    return html


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("linkcast.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"when": _when, "cell": _cell}
    return environment


def _when(time: object) -> str:
    return time[:16].replace("T", " ").removesuffix(" 00:00") if isinstance(time, str) else _cell(time)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
