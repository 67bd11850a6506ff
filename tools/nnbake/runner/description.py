"""What a firmware says of its models. It carries this as JSON, compressed by zlib."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.common.model_parts import weight_files
from nnbake.common.targets import FlashTiming
from nnbake.common.version import VERSION
from nnbake.compiler import Compiled, Options, Target
from nnbake.ir import Quantization, Tensor
from nnbake.ir.labels import stored_classes
from nnbake.ir.stream import Stream
from nnbake.tflite import Model

MAX_STEPS = 1 << 16  # a record names its step in 16 bits


@dataclass(frozen=True)
class Origin:
    """How a model's C was made. With the model's file, the host can make it again, and so knows every layer of it."""

    options: Options
    nnbake: str  # its version
    code: str  # see `code_digest`
    cycles: int  # the cost model's estimate, from which the host knows how long to wait for a run


@dataclass(frozen=True)
class Description:
    """All that the host needs to run a model without having its file."""

    name: str
    digest: str  # of the model's file
    inputs: list[Tensor]
    outputs: list[Tensor]
    classes: list[str]
    stateful: bool
    steps: list[str]
    origin: Origin | None = None  # An image from nnbake 0.1.0 has none.

    @property
    def stream(self) -> Stream | None:
        hop = self.origin.options.hop if self.origin else None
        return Stream.of(self.inputs[0], hop) if hop else None


def describe(name: str, path: Path, model: Model, options: Options, compiled: Compiled) -> Description:
    """`model` was loaded from `path`, and `compiled` is what `options` made of it."""
    if len(compiled.steps) > MAX_STEPS:
        raise BadInput(f"{path} compiles to {len(compiled.steps):,} kernels, and the runner's limit is {MAX_STEPS:,}")
    inputs, outputs = (
        [Tensor(tensor.name, tensor.shape, tensor.dtype, tensor.quantization) for tensor in tensors]
        for tensors in (compiled.inputs, compiled.outputs)
    )
    classes, steps = list(stored_classes(model.graph.metadata)), [step.label for step in compiled.steps]
    origin = Origin(options, VERSION, code_digest(compiled), compiled.cycles)
    return Description(name, file_digest(path), inputs, outputs, classes, compiled.stateful, steps, origin)


def file_digest(path: Path) -> str:
    return hashlib.sha256(b"".join(part.read_bytes() for part in (path, *weight_files(path)))).hexdigest()[:16]


def code_digest(compiled: Compiled) -> str:
    """Digest the kernels and their calls. The weights are left out, as a table's last bit depends on the computer."""
    return hashlib.sha256(compiled.files[f"{compiled.name}.c"].encode()).hexdigest()[:16]


def write_descriptions(descriptions: Sequence[Description]) -> bytes:
    stored = [asdict(description) for description in descriptions]
    for options in (each["origin"]["options"] for each in stored if each["origin"]):
        if options["hop"] is None:
            del options["hop"]  # It is the default, and the flash and the build's id stay as they are without it.
    return zlib.compress(json.dumps(stored).encode())


def read_descriptions(described: bytes) -> list[Description]:
    """Raises ValueError for anything that this version of nnbake cannot read."""
    try:
        return list(map(_description, json.loads(zlib.decompress(described))))
    except (zlib.error, KeyError, TypeError, AttributeError) as error:
        raise ValueError(str(error)) from error


def _description(stored: dict) -> Description:
    ends: dict[str, Any] = {end: list(map(_tensor, stored[end])) for end in ("inputs", "outputs")}
    if origin := stored.get("origin"):
        stored = stored | {"origin": Origin(**origin | {"options": _options(origin["options"])})}
    return Description(**stored | ends)


def _options(stored: dict) -> Options:
    """Another version's options are read as far as they are known. If that matters, the code's digest will differ."""
    known = {field.name: stored[field.name] for field in fields(Options) if field.name in stored}
    timing = stored["target"].get("flash_timing")
    target = Target(**stored["target"] | {"flash_timing": timing and FlashTiming(*timing)})
    return replace(Options(**known), target=target)


def _tensor(stored: dict) -> Tensor:
    grid = stored["quantization"]
    quantization = grid and Quantization(tuple(grid["scales"]), tuple(grid["zero_points"]), grid["axis"])
    return Tensor(stored["name"], tuple(stored["shape"]), stored["dtype"], quantization)
