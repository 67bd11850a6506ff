"""The integer path from a sensor's samples to a model's input: filter, window, normalize, project, scale."""

from nnbake.apps.activity.front_end.arithmetic import model_inputs, to_counts, window_starts
from nnbake.apps.activity.front_end.c_source import Cost, c_files, cost
from nnbake.apps.activity.front_end.description import Constants, FrontEnd, Layout, Signal

__all__ = [
    "Constants",
    "Cost",
    "FrontEnd",
    "Layout",
    "Signal",
    "c_files",
    "cost",
    "model_inputs",
    "to_counts",
    "window_starts",
]
