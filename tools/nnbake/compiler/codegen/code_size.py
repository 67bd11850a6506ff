"""Estimating the size of code from its text. The numbers are fitted to what GCC builds at -O2."""

import re

from nnbake.backends.machine import Machine

_BYTES_PER_INSTRUCTION = 3.6
_BYTES_PER_OPERATOR = 1.75
_ROUTINE_BYTES = {"MEMMOVE": 250, "MEMSET": 160}

_FUNCTION = re.compile(r"^(INLINE|KERNEL) [\w *]*?(\w+)\([^{]*\{(.*\}$|(?:.*\n)+?\})", re.MULTILINE)
_OPERATOR = re.compile(r"[-+*/%<>=&|^?,;(\[]+")
_HINT = re.compile(r"\b(?:settle\w*|OPAQUE)\([^;]*;")  # to the compiler, which makes no code of it
_CAST = re.compile(r"\((?:const )?\w+_t(?: \*)?\)")
# Unrolled loops are made of these, each of which is one instruction: a load, a multiply-add, and a shifted add.
_INSTRUCTION = re.compile(r"\w+ = \(?\w+\)?\[\d+\][,;]|\w+ \+= \(?\w+ \* \w+\)?;|\(\w+ \* \w+ \+ \w+\) >> 16;")
_CALL = re.compile(r"(\w+)\(")
_FLOAT = re.compile(r"\bfloat\b")


class CodeSizes:
    """An inline function counts at each of its calls. Any other counts once, under its name."""

    def __init__(self, machine: Machine) -> None:
        self._float_library_bytes = machine.float_library_bytes
        self._compiled_size = machine.compiled_size
        self._inlined: dict[str, float] = {}
        self._linked: dict[str, dict[str, float]] = {name: {name: size} for name, size in _ROUTINE_BYTES.items()}

    def read(self, text: str) -> None:
        """Take in some C functions, each of which calls only those that came before it."""
        for function in _FUNCTION.finditer(text):
            kind, name, body = function.groups()
            body = _HINT.sub("", body)
            rest, instructions = _INSTRUCTION.subn("", _CAST.sub("", body))
            size = _BYTES_PER_INSTRUCTION * instructions + _BYTES_PER_OPERATOR * len(_OPERATOR.findall(rest))
            size *= self._compiled_size
            linked: dict[str, float] = {}
            if _FLOAT.search(function[0]):
                linked["float routines"] = self._float_library_bytes
            for callee in _CALL.findall(body):
                size += self._inlined.get(callee, 0)
                linked |= self.linked_by(callee)
            if kind == "INLINE":
                self._inlined[name] = size
            else:
                linked[name] = size
            self._linked[name] = linked

    def add_assembly(self, name: str, routine: str) -> None:
        self._linked[name] = {name: _BYTES_PER_INSTRUCTION * routine.count('\n    "  ')}

    def linked_by(self, name: str) -> dict[str, float]:
        """These are the sizes of the functions that a call of this one brings into the program."""
        return self._linked.get(name, {})
