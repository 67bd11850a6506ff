"""The scale and zero point of each tensor, once each operator has its type."""

from collections import defaultdict
from collections.abc import Mapping

from nnbake.ir import Op, Quantization, Tensor
from nnbake.ir.ops.quantization import Range
from nnbake.quantize.calibration import Calibration, spanning
from nnbake.quantize.rules import FLOAT, operands, reals, rule_of
from nnbake.quantize.ties import Partition

_Form = tuple[Tensor, str]  # a set of tied tensors, in one type

_UNUSED_RANGE = (0.0, 1.0)  # for a tensor that was zero in every sample
_NEGLIGIBLE = 1e-20  # a narrower range counts as zero, as products of its scale would vanish in float32
_INT16_HEADROOM = 2  # int16 can spare a bit for values beyond those that calibration saw


class Scales:
    """Operators that keep their scale join tensors into groups, and a group's scale spans all its ranges."""

    def __init__(self, calibration: Calibration, types: Mapping[Op, str], fixed_input: Quantization | None) -> None:
        self._calibration = calibration
        self._groups = Partition[_Form]()
        fixed = {self._form(x, "int8"): fixed_input for x in calibration.graph.inputs if fixed_input}
        sharing, passed_on = list[_Form](), set[_Form]()
        for op, dtype in types.items():
            rule = rule_of(op)
            outputs = [self._form(tensor, dtype) for tensor in reals(op.outputs)]
            if dtype in rule.fixed_output:
                fixed |= dict.fromkeys(outputs, rule.fixed_output[dtype])
            if rule.keeps_scale and dtype != FLOAT:
                forms = [self._form(tensor, dtype) for tensor in operands(op)] + outputs
                for form in forms:
                    self._groups.join(forms[0], form)
                sharing += forms
                passed_on.update(outputs if operands(op) else ())
        self._members = defaultdict(list)
        for form in dict.fromkeys([*sharing, *fixed]):
            self._members[self._groups[form]].append(form)
        # A prescribed scale serves a whole group if all of the group's values come in with it.
        self._chosen: dict[_Form, Quantization] = {}
        for group, members in self._members.items():
            sources = {fixed.get(form) for form in members if form in fixed or form not in passed_on}
            if len(sources) == 1 and (only := sources.pop()):
                self._chosen[group] = only

    def of(self, tensor: Tensor, dtype: str) -> Quantization | None:
        if dtype == FLOAT:
            return None
        group = self._groups[self._form(tensor, dtype)]
        if group not in self._chosen:
            ranges = [self._calibration.range_of(*form) for form in self._members.get(group, [group])]
            self._chosen[group] = _spanning_steps(spanning(ranges), dtype)
        return self._chosen[group]

    def _form(self, tensor: Tensor, dtype: str) -> _Form:
        return self._calibration.ties.tensors[tensor], dtype


def _spanning_steps(values: Range, dtype: str) -> Quantization:
    low, high = values if values[1] - values[0] > _NEGLIGIBLE else _UNUSED_RANGE
    if dtype == "int16":
        return Quantization.of(max(-low, high) * _INT16_HEADROOM / 32767)
    scale = (high - low) / 255
    return Quantization.of(scale, round(-128 - low / scale))
