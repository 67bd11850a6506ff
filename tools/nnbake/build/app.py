"""What an application asks the build for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nnbake.compiler.result import Compiled


@dataclass(frozen=True)
class App:
    """A `main` and its models. The build adds start-up, the hardware layer and the link."""

    name: str
    sources: Sequence[str]  # hand-written C, relative to firmware/
    arena: int  # bytes of `arena[]`
    ram: int  # bytes of static data and stack, at most; decides which block they go to
    stack: int = 4096
    models: Sequence[Compiled] = ()
    generated: Mapping[str, str] = field(default_factory=dict)  # file name to text; those in .c are compiled
    defines: Mapping[str, int | str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # for whoever flashes it
