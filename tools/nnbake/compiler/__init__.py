"""From a .tflite file to C."""

from nnbake.compiler.pipeline import Compiler, compile_model
from nnbake.compiler.result import Compiled, Options, Target

__all__ = ["Compiled", "Compiler", "Options", "Target", "compile_model"]
