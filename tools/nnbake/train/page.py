"""The HTML report of `nnbake evaluate`."""

from pathlib import Path
from typing import Any

import numpy as np

from nnbake.data.scores import Confusion
from nnbake.report.analysis import analyze
from nnbake.report.metrics import Metrics
from nnbake.report.page import write_report
from nnbake.train.scoring import is_regression
from nnbake.train.tables import head_tables, method, warnings

_PICTURES = {
    "roc.png": "ROC curves",
    "errors.png": "Predicted against true values",
    "learning.png": "Loss and accuracy by epoch",
}


def write_evaluation(path: Path, results: dict[str, Any], model: bytes, pictures: dict[str, bytes]) -> None:
    """`results` is `experiment.results`, and the costs are those of `model`, one of the models that earned them."""
    runs, confusions = results["runs"], {}
    for head in results["summary"]:
        seeds = [run["figures"][head]["int8"] for run in runs]
        if is_regression(seeds[0]):
            continue
        title = f"{head}, int8" + (f", {len(seeds)} seeds added up" if len(seeds) > 1 else "")
        confusions[title] = Confusion(np.sum([each["confusion"] for each in seeds], 0), tuple(seeds[0]["classes"]))
    metrics = Metrics(
        summary=" ".join([f"{results['data']}.", method(results), *warnings(results)]),
        confusions=confusions,
        tables=[rows for head in results["summary"] for rows in head_tables(results, head)],
        pictures={_PICTURES[name]: png for name, png in pictures.items() if name in _PICTURES},
    )
    write_report(path, results["recipe"], analyze(model), metrics=metrics)
