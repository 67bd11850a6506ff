"""Image networks that take turns on one frame, and their answers on the host.

The first output of the first network is the gate: when its first class wins ("no cage"), nothing else is asked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nnbake.common import paths
from nnbake.common.errors import BadInput
from nnbake.data.pixels import VGA, Crop, Size
from nnbake.importers import load_model
from nnbake.ir import Graph
from nnbake.ir.labels import stored_heads
from nnbake.reference import run_reference

SHIPPED = ("ucagenet", "ubottlenet", "ufoodnet")


@dataclass(frozen=True)
class Question:
    name: str
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Stage:
    path: Path
    model: bytes = field(repr=False)
    crop: Crop
    size: Size  # of the network's input
    questions: list[Question]  # one for each output

    def scores(self, frame: np.ndarray) -> bytes:
        pixels = self.crop.cut(frame, self.size).reshape(1, *self.size, 1)
        (run,) = run_reference(self.model, [[pixels]])
        return b"".join(output.tobytes() for output in run.outputs)


@dataclass(frozen=True)
class Cascade:
    stages: list[Stage]

    @property
    def frame(self) -> Size:
        return self.stages[0].crop.frame

    @property
    def questions(self) -> list[Question]:
        return [question for stage in self.stages for question in stage.questions]

    def scores(self, frame: np.ndarray) -> bytes:
        """Return the reference interpreter's scores for the questions that get asked, one after another."""
        first = self.stages[0].scores(frame)
        gate = first[: len(self.questions[0].classes)]
        if gate.index(max(gate)) == 0:
            return gate
        return first + b"".join(stage.scores(frame) for stage in self.stages[1:])

    def answers(self, scores: bytes) -> dict[str, str]:
        """The winning class of each question that was asked."""
        answers = {}
        for question in self.questions:
            own, scores = scores[: len(question.classes)], scores[len(question.classes) :]
            if own:
                answers[question.name] = question.classes[own.index(max(own))]
        return answers


def load_cascade(models: Sequence[Path] = ()) -> Cascade:
    """Read the models in their running order. With none given, the three that ship with nnbake are read."""
    cascade = Cascade([_stage(path) for path in models or [paths.MODELS / f"{name}.tflite" for name in SHIPPED]])
    for stage in cascade.stages:
        if stage.crop.frame != cascade.frame:
            raise BadInput(f"{stage.path} and {cascade.stages[0].path} were trained on frames of different sizes")
    names = [question.name for question in cascade.questions]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"two of the models answer '{repeated[0]}'; give each recipe's head a name of its own")
    return cascade


def _stage(path: Path) -> Stage:
    model = load_model(path)
    graph, shape = model.graph, model.graph.inputs[0].shape
    if len(graph.inputs) != 1 or len(shape) != 4 or (shape[0], shape[3]) != (1, 1):
        raise BadInput(f"{path} takes {shape}, and the cage application needs one grey picture: (1, height, width, 1)")
    if {tensor.dtype for tensor in (*graph.inputs, *graph.outputs)} != {"uint8"}:
        raise BadInput(f"{path} must have uint8 input and outputs, as `nnbake train` gives image recipes")
    crop = Crop.of_model(graph.metadata) or Crop(0, 0, VGA[1], VGA[0])
    return Stage(path, model.data, crop, (shape[1], shape[2]), _questions(graph, path))


def _questions(graph: Graph, path: Path) -> list[Question]:
    """A model that carries no names has its file's, and numbered classes."""
    sizes = [tensor.size for tensor in graph.outputs]
    if min(sizes) < 2:
        raise BadInput(f"{path} has an output of one value, and the cage application needs a score for each class")
    heads = stored_heads(graph.metadata)
    if list(map(len, heads.values())) != sizes:
        heads = {f"{path.stem}{number or ''}": tuple(map(str, range(size))) for number, size in enumerate(sizes)}
    return [Question(name, classes) for name, classes in heads.items()]
