"""Failures in the page's words. The readers write for the command line, which has paths, options and recipes."""

from nnbake.common.errors import NnbakeError, describe
from nnbake.gui.uploads import without_scratch_paths

_CONTROLS = {
    "Give --labels FILE": "Use Load labels",
    "--labels sorted": "tick Sorted",
    "--values real, --values quantized or --values pixels": "set Values to Real values, Quantized or Pixels",
    "give --values quantized or --values pixels": "set Values to Quantized or Pixels",
    "give --channels-last": "start nnbake gui with --channels-last",
    " (--baud)": "",
    "the runner needs at least one model": "tick at least one model",
    "instead, give the board": "instead, choose the board's Type",
    "the regions refer to": "the network's region refers to. Tick Whole picture to send all of it.",
    "the recipe's rate": "the network's rate",
    "the recipe's range": "the network's range",
    "Check the unit, or raise the range": "Check the file's unit",
    "Correct the recipe's unit or, if gravity was taken out, remove its sensor": "Convert the file, with gravity in it",
}


def explain(error: Exception) -> str:
    if not isinstance(error, NnbakeError | OSError):
        return "nnbake has met a fault of its own. The terminal that runs nnbake gui has the details."
    message = without_scratch_paths(describe(error))
    for option, control in _CONTROLS.items():
        message = message.replace(option, control)
    return message
