"""Every name and file that the manual of 0.1.0 shows is still where it says."""

import pkgutil
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

NAMES = {
    "boards": "FAMILIES load_board",
    "data.samples": "read_for_model",
    "data.scores": "score",
    "data.table": "read_table",
    "device": "Bench Device Model Validation bench connect deploy validate",
    "device.cage": "CageMonitor",
    "device.failures": "Fault Garbled LinkError PortBusy Silent StaleFirmware StateLost Unplugged",
    "generation": "generate",
    "pytest_plugin": "on_board",
    "quantize": "Tuning quantize",
    "report.analysis": "analyze",
    "scons": "generate",
    "tflite": "read_model",
    "train.commands": "train",
    "train.recipe": "KINDS load_recipe",
    "virtual": "BareMachine Gate I2cDevice Peripheral Rejected Site VirtualBoard",
    "virtual.parts.dcmi": "attach_camera",
}
FILES = ["apps/runner.py", "packaging/platformio_script.py", "report/operators.py", "train/dataset.py"]


@pytest.mark.parametrize("module", NAMES)
def test_names_are_defined_where_the_manual_imports_them(module):
    if module.startswith("train") and not find_spec("tensorflow"):
        pytest.skip("needs the train extra")
    home = f"nnbake.{module}"
    for name in NAMES[module].split():
        found = pkgutil.resolve_name(f"{home}:{name}")
        assert getattr(found, "__module__", home).startswith(home), f"{home} only forwards {name}"


def test_files_are_where_the_manual_points():
    assert [name for name in FILES if not (ROOT / "tools/nnbake" / name).is_file()] == []
