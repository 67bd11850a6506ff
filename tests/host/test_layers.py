"""Imports point one way: up the table in docs/architecture.md."""

import ast
import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "tools/nnbake"
TABLE = (ROOT / "docs/architecture.md").read_text().partition("| Package | Job |")[2].partition("\n\n")[0]
LAYERS = [name for row in TABLE.splitlines()[1:] for name in re.findall(r"`([\w/*]+)`", row.split("|")[1])]


def imports(path):
    """What the file takes from nnbake, as paths inside the package, like "device/ports/open_port"."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (name.removeprefix("nnbake.").replace(".", "/") for name in names if name.startswith("nnbake."))


def layer(place):
    """The position in the table of the longest entry that holds the place."""
    holders = [name for name in LAYERS if fnmatch(f"{place}/", f"{name}/*")]
    assert holders, f"{place} is not in the table of docs/architecture.md"
    return LAYERS.index(max(holders, key=len))


def test_no_package_imports_a_later_one():
    wrong = set()
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).with_suffix("").as_posix()
        if not own.startswith("__"):
            wrong |= {f"{own} -> {other}" for other in imports(path) if layer(other) > layer(own)}
    assert not wrong, "\n".join(sorted(wrong))


def test_the_table_names_only_what_exists():
    assert [name for name in LAYERS if not any(PACKAGE.glob(name)) and not (PACKAGE / f"{name}.py").exists()] == []


def test_real_flashing_imports_no_emulator(tmp_path):
    """The command is followed as far as it goes without a board: to looking for the port."""
    script = f"""
import sys
from nnbake.boards import load_board
from nnbake.cli import flash as command
from nnbake.device import flash, probes

class Image:
    board = load_board("cloudjam")

try:
    flash.flash(Image, {str(tmp_path / "no-such-port")!r})
except probes.FlashFailed:
    print([name for name in ("unicorn", "capstone", "nnbake.virtual") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
