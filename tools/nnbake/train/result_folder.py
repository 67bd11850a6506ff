"""The folder that `train`, `evaluate` and `tune` write into, and how their earlier files are told from the user's."""

import re
from pathlib import Path

from nnbake.common.outputs import OutputFolder
from nnbake.ir.labels import LABELS_KEY

RECORD = ".nnbake-results"

# The record may not have been copied with the folder. A file that it does not list is nnbake's if it has this mark.
_MARKS = {
    ".json": rb'\A\{\s*"format": 1,\s*"(recipe|study)": ',
    ".md": rb"\nTrained with seed \d+ by `nnbake train`\.",
    ".tflite": re.escape(LABELS_KEY.encode()),
    ".toml": rb"\A# Trial \d+, the best of \d+: ",
    ".keras": rb'"name": "[^"]+_scores"',
    ".png": rb"Software\0Matplotlib",
}
_WEAKLY_MARKED = (".keras", ".png")  # a user's own file could well have the same mark


def result_folder(path: Path, figures: str) -> OutputFolder:
    """`figures` names the command's JSON file. A weakly marked file is nnbake's only if that one is too."""

    def recognise(file: Path) -> bool:
        return _is_marked(file) and (file.suffix not in _WEAKLY_MARKED or _is_marked(path / figures))

    return OutputFolder(path, RECORD, recognise)


def _is_marked(file: Path) -> bool:
    return file.is_file() and re.search(_MARKS[file.suffix], file.read_bytes()) is not None
