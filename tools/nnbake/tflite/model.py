"""A model file, read, repaired and checked."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from nnbake.common.errors import BadInput
from nnbake.ir import Graph, limits
from nnbake.ir.checker import check_structure, explaining_misfits
from nnbake.ir.ops.variables import CallOnceAttributes
from nnbake.ir.ops.windows import apply_padding
from nnbake.ir.resolve import resolve
from nnbake.ir.scales import check_scales
from nnbake.tflite.editor import Editor
from nnbake.tflite.parser import Parsed, parse
from nnbake.tflite.repairs import repair
from nnbake.tflite.rewrites import with_float_quotients, without_loops
from nnbake.tflite.signatures import choice_note, chosen_signature, make_main

IDENTIFYING_BYTES = 8  # the offset of the root table, and "TFL3"

_WRONG_DOWNLOADS = {
    b"version https://git-lfs": "it is a Git LFS pointer; run `git lfs pull` to fetch the model itself",
    b"<": "it is an HTML page; download the raw file instead of the page that shows it",
    b"\x1f\x8b": "it is compressed with gzip; unpack it",
}


@dataclass(frozen=True)
class Model:
    graph: Graph  # nothing changes it; the compiler works on a copy
    data: bytes = field(repr=False)  # for the interpreter: the repaired file, with `graph` as subgraph 0
    repairs: list[str]
    notes: list[str]  # lines for the user: which signature was taken, and the repairs
    sha256: str  # of the .tflite as it came, before any repairs


def read_model(source: Path | bytes, origin: Path | None = None) -> Model:
    """Raises BadInput, naming the file and the cause, for anything but a sound .tflite.

    `origin` is the file that bytes came from. `importers.load_model` takes the other kinds of model file too.
    """
    if isinstance(source, bytes):
        with reading(origin or "the model"):
            return _decode(source)
    with reading(source), source.open("rb") as file:
        return _decode(file.read(limits.FILE_BYTES + 1))


@contextmanager
def reading(name: Path | str) -> Iterator[None]:
    """Put the file's name before the cause of a failure."""
    try:
        yield
    except (BadInput, OSError) as error:
        raise BadInput(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def is_tflite(data: bytes) -> bool:
    return data[4:IDENTIFYING_BYTES] == b"TFL3"


def opening(data: bytes) -> bytes:
    """Return how a file begins if it is text, in lower case."""
    return data[:1000].removeprefix(b"\xef\xbb\xbf").lstrip().lower()


def wrong_download(data: bytes) -> str | None:
    """Return what is wrong with a file that a download left in place of a model, if it is such a file."""
    known = (advice for start, advice in _WRONG_DOWNLOADS.items() if opening(data).startswith(start))
    return next(known, None) if data else "it is empty"


def _decode(data: bytes) -> Model:
    _check_identity(data)
    parsed, sha256 = _parsed(data), hashlib.sha256(data).hexdigest()
    if (signature := chosen_signature(parsed.signatures)) and signature.subgraph:
        file = Editor(data)
        make_main(signature.subgraph, file)
        data = file.result()
        parsed = _parsed(data)
    signature_note, repairs = choice_note(parsed.signatures), []
    if rewritten := without_loops(parsed):
        data, parsed, repairs = rewritten[0], _parsed(rewritten[0]), [rewritten[1]]
    file = Editor(data)
    if mended := repair(parsed, file):
        data, repairs = file.result(), repairs + mended
        parsed = _parsed(data)
    graph = _resolved(parsed)
    if rewritten := with_float_quotients(graph):
        data, parsed, repairs = rewritten[0], _parsed(rewritten[0]), [*repairs, rewritten[1]]
        graph = _resolved(parsed)
    if not graph.inputs or not graph.outputs:
        raise BadInput(f"its graph has no {'outputs' if graph.inputs else 'inputs'}")
    repair_note = f"repaired the model: {'; '.join(repairs)}" if repairs else None
    return Model(graph, data, repairs, [note for note in (signature_note, repair_note) if note], sha256)


def _parsed(data: bytes) -> Parsed:
    """The converter's own names for inputs and outputs, such as StatefulPartitionedCall:1, tell users nothing."""
    parsed = parse(data)
    if (signature := chosen_signature(parsed.signatures)) and not signature.subgraph:
        parsed.graph.signature = signature.name
        for tensor, name in signature.names.items():
            tensor.name = name or tensor.name
    return parsed


def _resolved(parsed: Parsed) -> Graph:
    """Only the main subgraph and those that initialise its variables can be compiled. Others stay as they are."""
    graph, paddings = parsed.graph, parsed.paddings
    initialisers = {CallOnceAttributes.of(op).subgraph for op in graph.ops if op.kind == "CALL_ONCE"}
    for number, subgraph in enumerate((graph, *graph.subgraphs)):
        if number == 0 or number in initialisers:
            _check_state(subgraph)
            check_structure(subgraph)
            resolve(subgraph, paddings)
            check_scales(subgraph)
        else:
            for op in filter(paddings.__contains__, subgraph.ops):
                with explaining_misfits(op):
                    apply_padding(op, paddings[op])
    return graph


def _check_state(graph: Graph) -> None:
    for tensor in graph.tensors():
        if tensor.variable and tensor.data is not None:
            raise BadInput(f"the state tensor '{tensor.name}' holds data, which LiteRT does not allow")
    if any(tensor.variable for op in graph.ops for tensor in op.intermediates):
        raise BadInput("an operator's intermediate tensor is marked as state, after which LiteRT clears no state")


def _check_identity(data: bytes) -> None:
    if not is_tflite(data):
        raise BadInput(wrong_download(data) or "it is not a .tflite file")
    if len(data) > limits.FILE_BYTES:
        raise BadInput(f"it is larger than the limit of {limits.FILE_BYTES >> 20} MiB")
