"""Making many small synthetic models from one description."""

from nnbake.compiler import Options
from synthetic import Builder

MODES = ("speed", "ram", "flash")


def sweep(cases, build, seed=0):
    """For `check`: a model from `build(builder, case)` for each case, which may return the outputs.

    The optimize modes take turns, and every fourth model saturates.
    """
    models = []
    for number, case in enumerate(cases):
        builder = Builder([seed, number], saturate=number % 4 == 3)
        outputs = build(builder, case) or []
        graph = builder.graph(*(outputs if isinstance(outputs, list) else [outputs]))
        models.append((graph, Options(optimize=MODES[number % 3])))
    return models


def side_by_side(cases, build, seed=0, group=8):
    """Like `sweep`, with several cases as separate branches of one model, which compiles faster."""

    def branches(builder, some):
        results = [build(builder, case) for case in some]
        return [tensor for result in results for tensor in (result if isinstance(result, list) else [result])]

    cases = list(cases)
    return sweep([cases[start : start + group] for start in range(0, len(cases), group)], branches, seed)
