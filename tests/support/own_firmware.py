"""Firmware as users write it around `generate --runner`, behind a pseudo-terminal."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from nnbake.generation import generate

FIRMWARES = Path(__file__).with_name("firmwares")
STRICT = "-std=c99 -Wall -Wextra -pedantic -Werror"


def build(command, folder):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command.split()[0]}")
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def host_firmware(model, folder, flags="-O1", edit=None, **options):
    """Generate a runner into the folder, let `edit` change the files, and return the program built around them."""
    generate(model, folder, runner=True, **{"core": "generic"} | options)
    if edit:
        edit(folder)
    build(f"cc {STRICT} {flags} -I. *.c '{FIRMWARES}/on_host.c' -o firmware", folder)
    return folder / "firmware"


@contextmanager
def on_a_port(*command, **environment):
    """Run the command with a pseudo-terminal as its standard input and output, and yield the device for the host."""
    tty = pytest.importorskip("tty", reason="needs pseudo-terminals")
    theirs, ours = os.openpty()
    tty.setraw(ours)
    settings = os.environ | {name.upper(): str(value) for name, value in environment.items()}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=settings) as firmware:
        os.close(theirs)
        try:
            yield os.ttyname(ours)
        finally:
            firmware.kill()
            os.close(ours)
