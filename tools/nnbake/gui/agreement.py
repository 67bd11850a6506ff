"""Whether a board's outputs agree with the interpreter's, judged as `validate` judges them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from nnbake.compiler import Options
from nnbake.device.check import Check, Pass
from nnbake.device.failures import StaleFirmware
from nnbake.device.origin import compile_again, origin_of
from nnbake.gui.network import Network
from nnbake.reference import Comparison, Run, probed_tensors, run_reference, sample_inputs

_COMPARED_AT_ONCE = 32
_RUNS_FOR_MAGNITUDES = 5


class Agreement:
    def __init__(self, network: Network) -> None:
        self._network, self._comparison = network, Comparison(network.exact)

    def expected(self, inputs: Sequence[np.ndarray]) -> Iterator[Run | None]:
        """Yield the interpreter's run on each sample, or None without the model's file."""
        file, stateful, count = self._network.file, self._network.model.stateful, len(inputs[0])
        step = count if stateful else _COMPARED_AT_ONCE  # Each call of the interpreter starts from cleared state.
        for first in range(0, count, step):
            samples = list(zip(*(array[first : first + step] for array in inputs), strict=True))
            runs = run_reference(file.data, samples, reset=not stateful) if file else []
            self._comparison.anticipate(runs)
            yield from runs if file else [None] * len(samples)

    def judge(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], expected: Run | None) -> bool | None:
        """Return whether the outputs of one sample agree, or None if that cannot be told."""
        if expected is None:
            return None
        is_alike = self._comparison.outputs(outputs, expected) is None
        if is_alike or self._network.exact:
            return is_alike
        # A float may have rounded the other way, which can explain any difference. Only the layers can tell.
        if self._check is None:
            self._network.results.note(
                "some outputs are further from the interpreter's than is allowed, and show no verdict. "
                "Rounding may explain that: nnbake validate can tell"
            )
            return None
        return self._check.layers(Pass("data", [inputs]), [outputs]) is None

    @cached_property
    def _check(self) -> Check | None:
        """There is none if a second run would disturb the model's state, or its code cannot be made again."""
        model, file = self._network.model, self._network.file
        if file is None or model.stateful:
            return None
        try:
            compiled = compile_again(file, origin_of(model.description), None, Options())
        except StaleFirmware:
            return None
        check, usual = Check(model, compiled, file.graph), sample_inputs(file.graph, _RUNS_FOR_MAGNITUDES)
        check.comparison.anticipate(run_reference(compiled.model, usual, tensors=probed_tensors(compiled.steps)))
        return check
