"""Where and on what a result was obtained. Every report starts with this."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnbake.build import Image
from nnbake.common.targets import CORES
from nnbake.compiler.result import Compiled, Options
from nnbake.device.origin import generated_with
from nnbake.device.ports import Connection


@dataclass(frozen=True)
class Setting:
    model: str
    board: str | None  # None in the user's own firmware
    title: str  # the board's
    chip: str
    core: str  # that ran the code, and that every figure belongs to
    code_for: str  # the core that the code was generated for
    port: str
    virtual: bool
    counts: str  # see `Connection.counts`
    clock_hz: int  # 0 if the firmware does not know
    caches: tuple[str, ...]
    compiler: str
    build_id: str
    notes: tuple[str, ...]  # the compiler's
    generated_with: dict[str, Any] | None = None  # the options that the user's own firmware reports

    @property
    def caveat(self) -> str | None:
        if self.core == self.code_for or self.board is None:
            return None
        return (
            f"The {self.code_for} C was built for {self.core} and ran on that. Instructions, stack and flash are that "
            "core's, and will differ on yours."
        )

    @staticmethod
    def of(model: Path, image: Image, connection: Connection) -> Setting:
        return Setting(
            model=model.name,
            board=image.hardware.name,
            title=image.hardware.title,
            chip=image.hardware.chip,
            core=image.hardware.core,
            code_for=image.hardware.target().core,
            port=connection.port,
            virtual=connection.virtual is not None,
            counts=connection.counts,
            clock_hz=connection.identity.clock_hz,
            caches=connection.identity.caches,
            compiler=image.compiler,
            build_id=image.build_id,
            notes=tuple(note for compiled in image.app.models for note in compiled.notes),
        )

    @staticmethod
    def of_own_firmware(model: Path, compiled: Compiled, options: Options, connection: Connection) -> Setting:
        platform, notes = connection.platform, list(compiled.notes)
        assert platform is not None
        if not platform.optimized:
            notes.append("the firmware was compiled without optimization, which is several times slower than -O2")
        if platform.core in CORES and platform.core != options.target.core:
            notes.append(f"the code was generated for {options.target.core}: --core {platform.core} suits this chip")
        return Setting(
            model=model.name,
            board=None,
            title="board with its own firmware",
            chip=platform.core,
            core=platform.core,
            code_for=options.target.core,
            port=connection.port,
            virtual=False,
            counts=connection.counts,
            clock_hz=platform.clock_hz,
            caches=connection.identity.caches,
            compiler=platform.compiler,
            build_id=connection.identity.build_id,
            notes=tuple(notes),
            generated_with=generated_with(options),
        )
