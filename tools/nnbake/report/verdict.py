"""The words of `validate`'s verdict, for the terminal, the HTML report and pytest."""

from collections.abc import Sequence

from nnbake import reference
from nnbake.device import Validation
from nnbake.reference.coverage import Unexercised
from nnbake.report.entries import counted, spans

_REASONS = {"constant": "never changed", "saturated": "only jumped between the lowest and highest values"}
_MOST_KINDS = 4


def headline(result: Validation) -> str:
    """The first words of the verdict on a model that gave no mismatch."""
    word, count = "Exact" if result.exact else "Close", len(result.unexercised)
    if not count:
        return word
    return f"{word} on these inputs, but {count} layer{' was' if count == 1 else 's were'} not exercised"


def agreement(result: Validation) -> str:
    if result.exact:
        return f"every byte equals {reference.NAME}."
    return (
        f"the model computes in float. The largest error against {reference.NAME} is {result.largest_error:.1e} "
        f"of a tensor's largest magnitude, and {reference.TOLERANCE:.0e} is allowed."
    )


def what_was_compared(result: Validation) -> list[str]:
    total = len(result.compiled.steps)
    kernels = f"all {total}" if result.compared_steps == total else f"{result.compared_steps} of the {total}"
    compared = "the one kernel" if result.compared_steps == total == 1 else f"{kernels} kernels"
    lines = [f"Compared the results of {compared}, and the outputs, on {counted(result.runs, 'generated input')}."]
    if result.compared_steps < total:
        lines.append("The other kernels write no whole tensor of the model, and are checked by the layers after them.")
    if stream := result.compiled.stream:
        lines.append(f"The inputs were pushed row by row, and a result came after each hop of {stream.hop:,}.")
    if result.hop_cycles:
        lines.append(
            f"A hop took up to {result.hop_cycles:,} {result.setting.counts}, and one push {result.longest_push:,}."
        )
    if result.compiled.stateful:
        lines.append("State was carried from run to run, and cleared by a reset.")
    if result.amplified:
        lines.append(
            f"The model amplifies rounding errors on {result.amplified:,} of the inputs. There each layer was compared "
            "by itself, from the board's own values, and the outputs may differ by more."
        )
    if result.samples:
        lines.append(f"Compared the outputs on {counted(result.samples, 'sample')} of data.")
    return lines


def gaps(result: Validation) -> list[str]:
    """A sentence on what the data left unexercised, and one on what all the inputs did, where there is any."""
    lines = []
    if result.unexercised_by_data:
        lines.append(f"Not exercised by the data: {_describe(result.unexercised_by_data)}.")
    if result.unexercised:
        lines.append(
            f"Not exercised by any input tried: {_describe(result.unexercised)}. A fault there could be missed."
        )
    return lines


def _describe(layers: Sequence[Unexercised]) -> str:
    phrases = []
    for reason, words in _REASONS.items():
        if alike := [each for each in layers if each.reason == reason]:
            kinds = list(dict.fromkeys(each.kind for each in alike))
            named = ", ".join(kinds[:_MOST_KINDS]) + (" and others" if len(kinds) > _MOST_KINDS else "")
            which = f"layer{'s' if len(alike) > 1 else ''} {spans([each.layer for each in alike])} ({named})"
            phrases.append(f"{which} {words}")
    if outputs := [each.layer for each in layers if each.is_output]:
        phrases.append(f"that includes the model's output from layer{'s' if len(outputs) > 1 else ''} {spans(outputs)}")
    return "; ".join(phrases)
