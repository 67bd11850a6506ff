"""TensorFlow and Keras, imported quietly. They take seconds to load, so import this only where they are needed."""

import os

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

__all__ = ["keras", "tf"]
