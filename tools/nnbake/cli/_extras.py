"""The packages that only some commands need, checked before any work is done."""

from importlib.util import find_spec

from nnbake.common.errors import BadInput

_MODULES = {
    "train": ("tensorflow", "keras", "h5py", "matplotlib", "optuna", "scipy", "sklearn", "tomli_w"),
    "gui": ("flask", "waitress"),
}


def need(extra: str) -> None:
    if missing := [name for name in _MODULES[extra] if not find_spec(name)]:
        raise BadInput(f"this command needs {', '.join(missing)}: pip install 'nnbake[{extra}]'")
