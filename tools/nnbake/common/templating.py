"""The one Jinja set-up, for C, linker scripts, build files and pages."""

from functools import cache
from pathlib import Path

import jinja2


@cache
def environment(*folders: Path) -> jinja2.Environment:
    """The folders are searched in order. A line that starts with % is a statement, and HTML is escaped."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        extensions=["jinja2.ext.do"],
        line_statement_prefix="%",
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        bytecode_cache=jinja2.FileSystemBytecodeCache(),  # compiling the templates takes longer than all the rest
    )
