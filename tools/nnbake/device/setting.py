"""Where and on what a result was obtained. Every report starts with this."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from nnbake.build import Image
from nnbake.device.ports import Connection


@dataclass(frozen=True)
class Setting:
    model: str
    board: str
    title: str  # the board's
    chip: str
    core: str  # that ran the code, and that every figure belongs to
    code_for: str  # the core that the code was generated for
    port: str
    virtual: bool
    counts: str  # "cycles", "modelled cycles" or "instructions"
    clock_hz: int
    caches: tuple[str, ...]
    compiler: str
    build_id: str
    notes: tuple[str, ...]  # the compiler's

    @property
    def caveat(self) -> str | None:
        if self.core == self.code_for:
            return None
        return (
            f"The C for {self.code_for} was built for a {self.core.title()} and ran on that. Cycles, time, stack and "
            f"flash are that core's, and will differ on {self.code_for}."
        )

    @staticmethod
    def of(model: Path, image: Image, connection: Connection) -> Setting:
        return Setting(
            model=model.name,
            board=image.board.name,
            title=image.board.title,
            chip=image.board.chip,
            core=image.board.core,
            code_for=image.board.target().core,
            port=connection.port,
            virtual=connection.virtual is not None,
            counts=connection.counts,
            clock_hz=connection.identity.clock_hz,
            caches=connection.identity.caches,
            compiler=image.compiler,
            build_id=image.build_id,
            notes=tuple(note for compiled in image.app.models for note in compiled.notes),
        )
