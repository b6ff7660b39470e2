"""Fills in the templates, so that whatever they print stays text."""

import html
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from clinvqa.explanation.drawing import shorten


def render_html(template: str, /, **values: Any) -> str:
    return environment(autoescape=True).get_template(template).render(values)


def render_markdown(template: str, /, **values: Any) -> str:
    return environment(finalize=as_markdown).get_template(template).render(values) + "\n"


def environment(**escaping: Any) -> Environment:
    templates = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, **escaping)
    templates.filters.update(short=shorten, percent="{:.1%}".format, number="{:,.0f}".format)
    return templates


def as_markdown(value: object) -> str:
    """One line of plain text, unless the value is `Markup`."""
    if isinstance(value, Markup):
        return value
    return re.sub(r"([\\`*_\[\]|~#$@]|:(?=//))", r"\\\1", html.escape(shorten(str(value), 300), quote=False))


def code_block(code: str, language: str) -> Markup:
    fence = "```" + max(re.findall("`+", code), key=len, default="")
    return Markup(f"{fence}{language}\n{code}\n{fence}")
