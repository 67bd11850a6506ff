"""Saying what was done to a model, and refusing one that is ruined, with the cause."""

import re

import numpy as np

from nnbake.common.errors import CheckFailed
from nnbake.data.values import to_real, to_stored
from nnbake.ir import Op
from nnbake.ir.ops.reshapes import RESHAPES
from nnbake.quantize.calibration import Calibration
from nnbake.quantize.comparison import layer_name
from nnbake.quantize.mending import POOR, RUINED, WORTHWHILE, Attempt
from nnbake.quantize.outliers import Outliers
from nnbake.quantize.rules import FLOAT, PRECISIONS

_SATURATING_SPAN = 1000  # logits so far apart come from data that was not scaled
_NAMES_SHOWN = 6


def check_float_model(calibration: Calibration, outliers: Outliers) -> None:
    """Refuse an output that says nothing about these samples even in float, or has no shades."""
    advice = "Check that the model is trained, and that the data is scaled as it was in training"
    advice += f": {outliers}." if outliers.count else "."
    writers = calibration.graph.producers()
    for tensor, values in zip(calibration.graph.outputs, calibration.outputs, strict=True):
        if (values == values[0]).all():
            raise CheckFailed(f"output {tensor.name} is constant over {len(values)} samples, in float too. {advice}")
        op = writers.get(tensor)
        while op and op.kind in RESHAPES:
            op = writers.get(op.inputs[0])
        if op and op.kind in ("SOFTMAX", "LOGISTIC", "TANH"):
            seen = calibration.of(op.inputs[0])
            if seen.high - seen.low > _SATURATING_SPAN and np.mean(np.abs(values - np.round(values)) < 1e-3) > 0.9:
                span = f"{seen.low:.0f} to {seen.high:.0f}"
                raise CheckFailed(f"output {tensor.name} is saturated: its {op.kind} is given {span}. {advice}")


def check_result(attempt: Attempt, outliers: Outliers) -> None:
    if attempt.error > RUINED:
        raise CheckFailed(
            f"quantizing would ruin the model: its error is {attempt.error:.0%} of how much the output varies, "
            f"and the limit is {RUINED:.0%}. {_cause(attempt, outliers)}."
        )


def notes(plain: Attempt, final: Attempt, outliers: Outliers, left_out: bool) -> list[str]:
    """`plain` is the attempt before any mending."""
    lines = []
    if outliers.count:
        effect = "leave such samples out, so their values are clipped" if left_out else "hold such samples too"
        lines.append(f"{outliers}; the ranges {effect}")
    if lacking := [op for op, dtype in plain.plan.items() if plain.result.types[op] != dtype]:
        kinds = ", ".join(dict.fromkeys(op.kind for op in lacking))
        lines.append(f"left in float, for want of an integer form of {kinds}: {_names(lacking)}")
    changed = [op for op in final.plan if final.result.types[op] != plain.result.types[op]]
    by_type = {dtype: [op for op in changed if final.result.types[op] == dtype] for dtype in PRECISIONS}
    if changes := [f"in {dtype}: {_names(ops)}" for dtype, ops in by_type.items() if ops]:
        gain = f"to bring the error from {plain.error:.1%} to {final.error:.1%}"
        lines.append(f"{gain}, these layers now compute {'; '.join(changes)}")
    if final.error > POOR:
        cause = _cause(final, outliers) if final.in_float.error > WORTHWHILE * final.error else "Nothing was widened"
        lines.append(f"an error of {final.error:.0%} is high. {cause}")
    return lines


def _cause(attempt: Attempt, outliers: Outliers) -> str:
    """Wider layers did not help, so the loss is in rounding the inputs or the outputs."""
    best, dtype = attempt.in_float, attempt.ends.dtype
    if dtype == FLOAT:
        return "LiteRT does not give the same results twice for this model"
    pairs = zip(best.calibration.outputs, best.result.graph.outputs, strict=True)
    outputs_rounded = best.judge.error_of([to_real(to_stored(values, tensor), tensor) for values, tensor in pairs])
    remedy = "Give --io float32, which leaves the inputs and outputs unrounded"
    if outliers.count and outliers.found[attempt.judge.subsets[0]].any():
        return f"The cause is that {outliers}. Remove such samples if they are faults. Otherwise: {remedy}"
    if outputs_rounded > best.error / 2:
        return f"The outputs vary too little for {dtype}, beside their size or beside each other. {remedy}"
    if attempt.ends.fixed_input:
        return "The input's fixed steps are too coarse for this data"
    return (
        f"The input loses too much as {dtype}, as when its channels differ widely in size or lie far from zero. "
        f"{remedy}, or standardise the data before the model"
    )


def _names(ops: list[Op]) -> str:
    """The importers number the parts of a layer, as in "attention/3"."""
    names = list(dict.fromkeys(re.sub(r"/\d+$", "", layer_name(tensor)) for op in ops for tensor in op.outputs))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
