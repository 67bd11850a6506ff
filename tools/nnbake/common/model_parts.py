"""The files that a model consists of, found without loading an importer."""

import os
import re
from pathlib import Path

# An entry of ONNX's external_data, as protobuf stores it: the key, then the length of the value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


def weight_files(model: Path) -> list[Path]:
    """Return the files in which an ONNX model keeps its weights. Training again may change these and not the model."""
    if model.suffix.lower() != ".onnx" or not model.is_file():
        return []
    content = model.read_bytes()
    names = {content[match.end() : match.end() + ord(match[1])] for match in _LOCATION.finditer(content)}
    paths = (model.parent / os.fsdecode(name) for name in sorted(names) if b".." not in name)
    return [path for path in paths if path.is_relative_to(model.parent) and path.is_file()]
