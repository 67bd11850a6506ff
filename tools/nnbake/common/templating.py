"""The one Jinja set-up, for C, linker scripts, build files and pages."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2


@cache
def environment(*folders: Path) -> jinja2.Environment:
    """The folders are searched in order, and HTML is escaped.

    A line that starts with % is a statement, and vanishes along with any empty lines after it. A statement in {% %}
    on a line of its own leaves one empty line.
    """
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        extensions=["jinja2.ext.do"],
        line_statement_prefix="%",
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        bytecode_cache=jinja2.FileSystemBytecodeCache(),  # compiling the templates takes longer than all the rest
    )


def render(template: Path, /, **facts: Any) -> str:
    """Fill in a template as the text of a whole file, which ends in one newline."""
    return environment(template.parent).get_template(template.name).render(facts).rstrip("\n") + "\n"
