"""The runner: models that the host feeds, runs and watches over the link. They share one arena."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from nnbake.apps.activity.front_end.limits import compile_beside_front_end
from nnbake.boards import RUNNER_FLASH, RUNNER_RAM, Board
from nnbake.build import App
from nnbake.common.errors import BadInput
from nnbake.common.model_parts import weight_files
from nnbake.common.templating import render
from nnbake.compiler import Compiled, Options
from nnbake.importers import load_model
from nnbake.ir import Quantization, Tensor
from nnbake.ir.labels import stored_classes

SOURCES = [f"apps/runner/{name}.c" for name in ("main", "commands", "observe", "measure")]
MAX_STEPS = 1 << 16  # a record names its step in 16 bits

_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Description:
    """What an image says of one of its models, so that the host needs no file to use it."""

    name: str
    digest: str  # of the model's file
    inputs: list[Tensor]
    outputs: list[Tensor]
    classes: list[str]
    stateful: bool
    steps: list[str]


def plan(board: Board, models: Sequence[Path], options: Options) -> App:
    if not models:
        raise BadInput("the runner needs at least one model")
    compiled: list[Compiled] = []
    loaded = [load_model(path, options.channels_last) for path in models]
    for number, model in enumerate(loaded):
        target = board.target(reserved_flash=RUNNER_FLASH + sum(earlier.flash for earlier in compiled))
        own = replace(options, name=f"model{number}", target=target)
        compiled.append(compile_beside_front_end(model, own))
    stems = [path.stem for path in models]
    names = [stem if stem not in stems[:number] else f"{stem}#{number}" for number, stem in enumerate(stems)]
    classes = [list(stored_classes(model.graph.metadata)) for model in loaded]
    return runner_app(compiled, list(map(_describe, names, models, classes, compiled)))


def runner_app(models: Sequence[Compiled], descriptions: Sequence[Description]) -> App:
    described = zlib.compress(json.dumps([asdict(description) for description in descriptions]).encode())
    table = render(_TEMPLATES / "runner_models.c.j2", models=models, description=described)
    return App(
        "runner",
        SOURCES,
        arena=max(model.arena_size for model in models),
        ram=RUNNER_RAM,
        models=models,
        generated={"runner_models.c": table},
        defines={"NNBAKE_OBSERVE": 1},
    )


def read_descriptions(described: bytes) -> list[Description]:
    return [
        Description(**fields | {end: list(map(_tensor, fields[end])) for end in ("inputs", "outputs")})
        for fields in json.loads(zlib.decompress(described))
    ]


def file_digest(path: Path) -> str:
    return hashlib.sha256(b"".join(part.read_bytes() for part in (path, *weight_files(path)))).hexdigest()[:16]


def _describe(name: str, path: Path, classes: list[str], model: Compiled) -> Description:
    if len(model.steps) > MAX_STEPS:
        raise BadInput(f"{path} compiles to {len(model.steps):,} kernels, and the runner's limit is {MAX_STEPS:,}")
    inputs, outputs = (
        [Tensor(tensor.name, tensor.shape, tensor.dtype, tensor.quantization) for tensor in tensors]
        for tensors in (model.inputs, model.outputs)
    )
    steps = [step.label for step in model.steps]
    return Description(name, file_digest(path), inputs, outputs, classes, model.stateful, steps)


def _tensor(fields: dict) -> Tensor:
    stored = fields["quantization"]
    quantization = stored and Quantization(tuple(stored["scales"]), tuple(stored["zero_points"]), stored["axis"])
    return Tensor(fields["name"], tuple(fields["shape"]), fields["dtype"], quantization)
