"""A compiled model as a library with a small example, and another for its runner if it has one."""

from pathlib import Path

from nnbake.common.templating import render
from nnbake.compiler.result import Compiled

PLATFORMIO_SCRIPT = Path(__file__).with_name("platformio_script.py")
_TEMPLATES = Path(__file__).with_name("templates")

LAYOUTS = {  # the template of each file besides those in src/
    "platformio": {"library.json": "library.json", "examples/run/main.c": "example.c"},
    "cmake": {"CMakeLists.txt": "library.cmake", "examples/run/main.c": "example.c"},
    "arduino": {"library.properties": "library.properties", "examples/Run/Run.ino": "example.ino"},
    "zephyr": {
        "zephyr/module.yml": "zephyr_module.yml",
        "zephyr/Kconfig": "zephyr.kconfig",
        "zephyr/CMakeLists.txt": "zephyr_module.cmake",
        "samples/run/CMakeLists.txt": "zephyr_sample.cmake",
        "samples/run/prj.conf": "zephyr_sample.conf",
        "samples/run/src/main.c": "example.c",
    },
}
RUNNER_EXAMPLES = {  # the same, for what `--runner` adds
    "platformio": {
        "examples/runner/platformio.ini": "runner_platformio.ini",
        "examples/runner/src/main.cpp": "runner.ino",
    },
    "cmake": {"examples/runner/main.c": "runner_on_pty.c"},
    "arduino": {"examples/Runner/Runner.ino": "runner.ino"},
    "zephyr": {
        "samples/runner/CMakeLists.txt": "zephyr_sample.cmake",
        "samples/runner/prj.conf": "runner_zephyr.conf",
        "samples/runner/src/main.c": "runner_zephyr.c",
    },
}


def library_files(compiled: Compiled, kind: str, runner: bool = False) -> dict[str, str]:
    """The text of each file, by its path in the package. `kind` is a key of LAYOUTS."""
    files = {f"src/{name}": text for name, text in compiled.files.items()}
    facts = {
        "name": compiled.name,
        "NAME": compiled.name.upper(),
        "net": compiled,
        "runner": runner,
        "sources": [path for path in files if path.endswith(".c")],
    }
    for path, template in (LAYOUTS[kind] | (RUNNER_EXAMPLES[kind] if runner else {})).items():
        files[path] = render(_TEMPLATES / f"{template}.j2", **facts)
    if kind == "platformio":
        files["extras/nnbake_script.py"] = PLATFORMIO_SCRIPT.read_text(encoding="utf-8")
    return files
