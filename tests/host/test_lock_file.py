"""What uv cannot work out for requirements.lock by itself."""

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet


@pytest.mark.parametrize(
    ("python", "wanted"), [("3.11", ">=3.11,<3.15"), ("3.13", ">=3.11,<3.15"), ("3.14", "~=3.15.1")]
)
def test_h5py_is_the_one_that_tensorflows_wheel_for_that_python_asks_for(pytestconfig, python, wanted):
    lines = (pytestconfig.rootpath / "requirements.lock").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line.startswith("h5py==")]
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    (pin,) = (pin for pin in pins if pin.marker is None or pin.marker.evaluate(environment))
    (exact,) = pin.specifier
    assert exact.version in SpecifierSet(wanted)
