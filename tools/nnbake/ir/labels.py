"""The names of its classes and channels that a model may carry."""

import json
from collections.abc import Mapping, Sequence

from nnbake.common.errors import BadInput

LABELS_KEY = "nnbake.labels"  # in a .tflite's metadata: JSON, the class names of each output, by the output's name
FRONT_END_KEY = "nnbake.frontend"  # apps/activity/front_end/description.py describes this entry


def labels_metadata(heads: Mapping[str, Sequence[str]]) -> dict[str, bytes]:
    """Return the metadata entry that names the classes of each output."""
    return {LABELS_KEY: json.dumps(heads).encode()}


def stored_heads(metadata: Mapping[str, bytes]) -> dict[str, tuple[str, ...]]:
    """Return the class names of each output, in order, if the model carries them."""
    try:
        return {head: tuple(map(str, names)) for head, names in json.loads(metadata.get(LABELS_KEY, "{}")).items()}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(f"the model's {LABELS_KEY} entry is damaged") from error


def stored_classes(metadata: Mapping[str, bytes]) -> tuple[str, ...]:
    """Return the class names of the first output."""
    return next(iter(stored_heads(metadata).values()), ())


def stored_channels(metadata: Mapping[str, bytes]) -> list[str]:
    """Return the names along the input's last axis, which a model has if it carries a front end."""
    if FRONT_END_KEY not in metadata:
        return []
    try:
        signals = json.loads(metadata[FRONT_END_KEY])["layout"]["signals"]
        return [str(channel) for signal in signals for channel in signal["channels"]]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise BadInput(f"the model's {FRONT_END_KEY} entry is damaged") from error
