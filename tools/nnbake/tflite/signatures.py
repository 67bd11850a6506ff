"""Choosing among a file's signatures, each of which names a subgraph that can be run."""

from nnbake.common.errors import BadInput
from nnbake.tflite.editor import Editor
from nnbake.tflite.parser import Signature

DEFAULT = "serving_default"
_NAMES_SHOWN = 10


def chosen_signature(signatures: list[Signature]) -> Signature | None:
    """Return the default signature, or the only one. Older files have none."""
    if len(signatures) <= 1:
        return next(iter(signatures), None)
    for signature in signatures:
        if signature.name == DEFAULT:
            return signature
    raise BadInput(
        f"it has the signatures {_names(signatures)}, and none is called '{DEFAULT}'. "
        "Convert it again with only the one to compile, or with that one under this name"
    )


def choice_note(signatures: list[Signature]) -> str | None:
    others = [signature for signature in signatures if signature.name != DEFAULT]
    return f"took the signature '{DEFAULT}', and left out {_names(others)}" if len(signatures) > 1 else None


def make_main(subgraph: int, file: Editor) -> None:
    """Swap a signature's subgraph with subgraph 0, the only one whose every tensor the interpreter can report."""
    subgraphs = file.model.subgraphs
    subgraphs[0], subgraphs[subgraph] = subgraphs[subgraph], subgraphs[0]
    moved = {0: subgraph, subgraph: 0}
    for signature in file.model.signatureDefs:
        signature.subgraphIndex = moved.get(signature.subgraphIndex, signature.subgraphIndex)


def _names(signatures: list[Signature]) -> str:
    shown = ", ".join(f"'{signature.name}'" for signature in signatures[:_NAMES_SHOWN])
    return f"{shown} and {len(signatures) - _NAMES_SHOWN} more" if len(signatures) > _NAMES_SHOWN else shown
