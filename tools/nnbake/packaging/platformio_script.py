"""A PlatformIO extra script that keeps generated C up to date with its model. Copy it beside platformio.ini:

    extra_scripts = pre:nnbake_script.py
    custom_nnbake =
        generate models/gestures.tflite --name gestures --board cloudjam

Each line is an nnbake command, `generate` or `sources`, without its -o. What it writes is added to the build.
PlatformIO often has a Python of its own, so this runs the nnbake command and imports nothing from it.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from SCons.Script import DefaultEnvironment

env = DefaultEnvironment()
project = Path(env.subst("$PROJECT_DIR"))


def find_nnbake() -> str:
    places = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    command = shutil.which(env.GetProjectOption("custom_nnbake_command", "nnbake"), path=places)
    return command or sys.exit("nnbake was not found: put it on PATH, or give its path as custom_nnbake_command")


def fingerprint(nnbake: str, words: list[str]) -> str:
    """Of nnbake's version, the command, and every file that the command names."""
    digest = hashlib.sha256(subprocess.check_output([nnbake, "--version"]))
    for word in words:
        path = project / (word.partition("=")[2] if word.startswith("--") else word)
        digest.update(word.encode() + (path.read_bytes() if path.is_file() else b""))
        if path.suffix.lower() == ".onnx" and path.is_file():  # It may name a file beside it that holds its weights.
            content = path.read_bytes()
            for beside in sorted(path.parent.iterdir()):
                digest.update(beside.read_bytes() if beside.is_file() and os.fsencode(beside.name) in content else b"")
    return digest.hexdigest()


def refresh(words: list[str], folder: Path) -> None:
    nnbake, stamp = find_nnbake(), folder / "fingerprint"
    current = fingerprint(nnbake, words)
    # A firmware also depends on C that the command does not name.
    if words[0] == "generate" and stamp.is_file() and stamp.read_text() == current:
        return
    shutil.rmtree(folder, ignore_errors=True)
    if status := subprocess.call([nnbake, *words, "-o", str(folder)], cwd=project):
        sys.exit(status)
    stamp.write_text(current)


def use_firmware_settings(folder: Path) -> None:
    settings = json.loads((folder / "build.json").read_text(encoding="utf-8"))
    env.Replace(LDSCRIPT_PATH=str(folder / settings["linker_script"]))
    env.Depends("$PROGPATH", "$LDSCRIPT_PATH")
    env.Append(
        CPPPATH=[str(folder / name) for name in settings["include_dirs"]],
        BUILD_FLAGS=settings["compile_flags"],
        BUILD_UNFLAGS=["-Os"],  # the platform's default, which would come last and win
        LINKFLAGS=settings["link_flags"],  # build_flags do not reach the linker
        LIBS=settings["libraries"],
    )


for number, line in enumerate(env.GetProjectOption("custom_nnbake").strip().splitlines()):
    generated = Path(env.subst("$BUILD_DIR"), "nnbake", str(number))
    refresh(shlex.split(line.replace("\\", "/")), generated)
    env.Append(CPPPATH=[str(generated)])
    if (generated / "build.json").is_file():
        use_firmware_settings(generated)
    env.BuildSources(f"$BUILD_DIR/nnbake-objects/{number}", str(generated))
