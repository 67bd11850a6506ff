"""What is measured: a model, and the options that it is compiled with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nnbake.compiler import Compiled, Options, Target, compile_model
from nnbake.ir import Graph
from nnbake.tflite import read_model, write_model
from synthetic import FAMILIES, in_float, kernels, random_network

CORES = ("cortex-m4", "cortex-m7", "cortex-m3")  # The last stands for every core that gets plain C.
ONE_OF_EACH_KIND = ("cortex-m4", "cortex-m3")  # The M7's code is the M4's in another order.

_MODELS = Path(__file__).resolve().parents[2] / "models"
_AMPLE_RAM = 1 << 20  # asks for the fastest plan, so that the kernels reached do not depend on the default rule
_FOR_SPEED = (
    kernels.convolutions,
    kernels.depthwise,
    kernels.expansions,
    kernels.pools,
    kernels.dense,
    kernels.long_dense,
    kernels.lstm,
    kernels.svdf,
    kernels.arithmetic,
    kernels.conversions,
    kernels.int16,
    kernels.reductions,
    kernels.attention,
    kernels.signed_block,
    kernels.unsigned_block,
    kernels.functions,
    kernels.logic,
    kernels.rearrangements,
    kernels.channel_parts,
    kernels.variables,
    kernels.fallbacks,
    kernels.float_layers,
    kernels.float_recurrent,
    kernels.float_functions,
)
_FOR_FLASH = (kernels.few_weight_values, kernels.half_weights)


@dataclass(frozen=True)
class Case:
    model_name: str
    source: Path | Callable[[], Graph]
    core: str
    optimize: str = "speed"
    ram: int | None = None
    as_float: bool = False

    @property
    def name(self) -> str:
        return f"{self.model_name} on {self.core}"

    def compile(self, flash: int | None = None) -> Compiled:
        model = self.source if isinstance(self.source, Path) else write_model(self.source())
        if self.as_float:
            model = write_model(in_float(read_model(model).graph))
        return compile_model(
            model, Options(optimize=self.optimize, target=Target(self.core), ram=self.ram, flash=flash)
        )


def kernel_cases(core: str) -> list[Case]:
    fastest = [Case(graph.__name__, graph, core, ram=_AMPLE_RAM) for graph in _FOR_SPEED]
    return fastest + [Case(graph.__name__, graph, core, optimize="flash") for graph in _FOR_FLASH]


def network_cases(count: int, core: str, optimize: str = "speed") -> list[Case]:
    names = (f"{list(FAMILIES)[seed % len(FAMILIES)]}_{seed}" for seed in range(count))
    return [Case(name, partial(random_network, seed), core, optimize) for seed, name in enumerate(names)]


def budget_cases(cores: Sequence[str] = CORES) -> list[Case]:
    """The shipped models come first, as they take longest."""
    shipped = [Case(path.stem, path, core) for path in sorted(_MODELS.glob("*.tflite")) for core in cores]
    return shipped + [case for core in cores for case in kernel_cases(core)]
