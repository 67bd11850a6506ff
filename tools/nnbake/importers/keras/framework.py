"""TensorFlow and Keras, imported quietly. They take seconds to load, so import this only where they are needed."""

import os
import sys
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # its results vary with the processor, and it says so on stderr

try:
    with waiting("Loading TensorFlow"):
        import keras
        import tensorflow as tf
except ImportError as error:
    raise BadInput(f"this needs TensorFlow and Keras ({error}): pip install 'nnbake[train]'") from None

__all__ = ["keras", "keras_2", "keras_of", "tf"]


def keras_2() -> Any:
    """Return the package that is Keras 2 as it was. Keras 3 opens some of its files, but computes other things."""
    try:
        import tf_keras
    except ImportError as error:
        raise BadInput(f"a model from Keras 2 needs tf-keras ({error}): pip install 'nnbake[train]'") from None
    return tf_keras


def keras_of(model: Any) -> Any:
    """Return the Keras, 2 or 3, that a model or a layer belongs to."""
    old = sys.modules.get("tf_keras")
    return old if old and isinstance(model, old.layers.Layer) else keras
