"""The examples of docs/hardware-in-the-loop.md, as a project that has installed nnbake meets them."""

import re
import shutil
import subprocess
import sys

import pytest

from nnbake.common import paths


@pytest.fixture
def project(tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/hardware-in-the-loop.md").read_text()
    tests, script = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "test_mine.py").write_text(tests)
    (tmp_path / "script.py").write_text(script)
    shutil.copytree(paths.MODELS, tmp_path / "models")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "status", "texts"),
    [
        ("-m pytest --board nucleo_h743", 0, ["nnbake: board nucleo_h743, port virtual", "2 passed"]),
        ("-m pytest --board uno", 4, ["no board named 'uno'"]),
        (
            "-m pytest --core cortex-m7 --ram 6k",
            0,
            ["bare cortex-m7, port virtual, ram within 6,144 bytes", "2 passed"],
        ),
        ("-m pytest --flash 1k", 1, ["does not fit", "2 failed"]),
        ("-m pytest --ram lots", 4, ["'lots' is not a size"]),
        ("-m pytest --board iot01a --core generic", 4, ["iot01a has a cortex-m4"]),
        ("script.py", 0, ["['har_tiny', 'ucagenet'] modelled cycles", "LSTM"]),
    ],
)
def test_the_examples_run_on_the_board_asked_for(project, arguments, status, texts):
    done = subprocess.run(
        [sys.executable, *arguments.split()], cwd=project, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert all(text in done.stdout + done.stderr for text in texts)
