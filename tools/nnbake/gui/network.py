"""One of the networks that a board lists, with what the host knows of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from nnbake import device, tflite
from nnbake.apps.activity.front_end import FrontEnd
from nnbake.common.errors import BadInput
from nnbake.data.pixels import Crop
from nnbake.data.samples import last_layer
from nnbake.data.scores import MAX_CLASSES
from nnbake.data.values import real_range
from nnbake.gui.results import Results
from nnbake.gui.view import View
from nnbake.ir import Graph, Tensor
from nnbake.ir.labels import labels_metadata, stored_heads
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.floats import is_float

_SMALLEST_PICTURE = 8


@dataclass(eq=False)
class Network:
    """A model with several outputs is listed once for each. It outlives a connection, and so do its results."""

    model: device.Model
    file: tflite.Model | None  # without it there is no interpreter to compare with, and no crop or front end
    output: int
    question: str  # the output's name, if the model gives it one
    names: tuple[str, ...]  # of its classes, if known
    results: Results = field(default_factory=Results)
    view: View = field(default_factory=View)

    def __post_init__(self) -> None:
        self.name_classes(self.names)

    @staticmethod
    def each_of(model: device.Model, file: tflite.Model | None) -> list["Network"]:
        stored = stored_heads(file.graph.metadata) if file else {"": tuple(model.classes)}
        heads = [*stored.items(), *[("", ())] * len(model.outputs)]
        return [
            Network(model, file, number, head, names if len(names) == max(tensor.size, 2) else ())
            for number, (tensor, (head, names)) in enumerate(zip(model.outputs, heads, strict=False))
        ]

    @property
    def key(self) -> str:
        return f"{self.model.digest}.{self.output}"

    @property
    def head(self) -> str:
        return self.question or f"output {self.output}"

    @property
    def title(self) -> str:
        return self.model.name + (f": {self.head}" if len(self.model.outputs) > 1 else "")

    @cached_property
    def exact(self) -> bool:
        """A model that computes in float is only held to be close to the interpreter."""
        return not any(map(is_float, self.graph.ops))

    @property
    def scores(self) -> Tensor:
        return self.model.outputs[self.output]

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names or numbers. There are none if the output is too large to be scores."""
        count = max(self.scores.size, 2)
        return self.names or tuple(map(str, range(count if count <= MAX_CLASSES else 0)))

    @property
    def regression(self) -> bool:
        """Whether the output is a quantity rather than scores. The data decides, and until then the model's form."""
        if self.results.regression is not None:
            return self.results.regression
        if self.names or self.scores.size > 1:
            return False
        if self.question:  # A model that names its outputs names their classes too, where they have any.
            return True
        return not self._gives_probabilities

    @property
    def surely_classifies(self) -> bool:
        """Several plain values may be logits or quantities. They count as scores until the data says otherwise."""
        return not self.regression and bool(self.names or self.results.regression is False or self._gives_probabilities)

    @property
    def _gives_probabilities(self) -> bool:
        low, high = real_range(self.scores) if self.scores.quantization else (-1, 1)
        squashed = last_layer(self.graph) in ("LOGISTIC", "SOFTMAX", "LOG_SOFTMAX")
        return squashed or (0 <= low < high <= 1 and not self.ends_linearly)  # A quantity may be scaled to 0 to 1 too.

    @property
    def ends_linearly(self) -> bool:
        return last_layer(self.graph) in ("FULLY_CONNECTED", *CONVOLUTIONS)

    @property
    def graph(self) -> Graph:
        """The graph to give the readers of samples, which take the class names from it."""
        graph = self.file.graph if self.file else Graph([], self.model.inputs, self.model.outputs)
        names = labels_metadata({self.question: self.names})
        return replace(graph, outputs=[graph.outputs[self.output]], metadata={**graph.metadata, **names})

    @property
    def crop(self) -> Crop | None:
        return Crop.of_model(self.file.graph.metadata) if self.file else None

    @property
    def front_end(self) -> FrontEnd | None:
        return FrontEnd.of_model(self.file.graph.metadata) if self.file else None

    @property
    def takes_pictures(self) -> bool:
        shape = self.model.inputs[0].shape
        framed = len(shape) == 4 and shape[0] == 1 and shape[3] in (1, 3)
        return len(self.model.inputs) == 1 and framed and min(shape[1:3]) >= _SMALLEST_PICTURE

    def name_classes(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.results.name_classes(names)

    def clear(self) -> None:
        self.results.inputs.close()
        self.results, self.view = Results(), View()
        self.results.name_classes(self.names)

    def check_classifies(self) -> None:
        if not self.classes:
            raise BadInput(f"{self.title} gives {self.scores.size:,} values, too many to be the scores of classes")
