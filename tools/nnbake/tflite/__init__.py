"""Reading and writing .tflite files. None of the schema's names or numbers gets past this package."""

from nnbake.tflite.model import Model, read_model
from nnbake.tflite.writer import write_model

__all__ = ["Model", "read_model", "write_model"]
