import os
import subprocess
import sys
import zipfile

import pytest


def test_the_wheel_validates_a_model_from_any_folder_with_no_compiler_on_path(tmp_path, pytestconfig):
    builders = pytest.importorskip("hatchling.builders.wheel")
    (wheel,) = builders.WheelBuilder(str(pytestconfig.rootpath)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site), "PATH": str(tmp_path)}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert python("-c", "from nnbake.common import paths; print(paths.FIRMWARE)").stdout.startswith(str(site))
    for model in ("har_tiny", "ucagenet"):
        done = python("-m", "nnbake", "validate", site / f"nnbake/models.d/{model}.tflite", "--board", "cloudjam")
        assert done.returncode == 0, done.stderr
        assert "zig cc" in done.stdout
