"""The one description of a front end, from which both the host's arithmetic and the C are derived.

`Layout` is what a recipe asks for. `FrontEnd` adds the integers that training made of it, and travels in the .tflite.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field, ValidationError, model_validator

from nnbake.common.errors import BadInput
from nnbake.common.schema import Table, explain
from nnbake.ir.labels import FRONT_END_KEY

FULL_SCALE = 32768  # counts in a signal's `range`
TAP_BITS = 15
# These three limits keep every sum inside its C type.
MAX_WINDOW = 16384
MAX_TAPS = 1024
MULTIPLIER_BITS = 20
MAX_CHANNELS = 256
STANDARD_GRAVITY = 9.80665
UNITS_PER_G = {"g": 1.0, "mg": 1000.0, "m/s2": STANDARD_GRAVITY}
UNITS_PER_DPS = {"deg/s": 1.0, "rad/s": math.pi / 180, "mdps": 1000.0}
# The sensors that measure along three axes. Their units are given per g, and per degree a second.
MOTION_UNITS = {"accelerometer": UNITS_PER_G, "gyroscope": UNITS_PER_DPS}
_PLAUSIBLE_RANGES = {"accelerometer": (0.5, 400), "gyroscope": (10, 20_000)}


class Signal(Table):
    """Channels that are treated alike, and share a basis: the axes of one sensor."""

    channels: list[str] = Field(min_length=1)  # as the recordings name them
    range: float = Field(gt=0)  # the largest magnitude, in the recordings' unit
    sensor: Literal["accelerometer", "gyroscope", "ppg"] | None = None  # where a board gets it
    unit: Literal["g", "mg", "m/s2", "deg/s", "rad/s", "mdps"] | None = None
    lowpass: float | None = Field(None, gt=0)  # Hz
    normalize: Literal["none", "center", "standardize"] = "center"  # within each window

    @model_validator(mode="after")
    def _suits_its_sensor(self) -> Signal:
        if self.sensor in MOTION_UNITS:
            units, (least, most) = MOTION_UNITS[self.sensor], _PLAUSIBLE_RANGES[self.sensor]
            sensor = "an accelerometer" if self.sensor == "accelerometer" else "a gyroscope"
            if len(self.channels) != 3 or self.unit not in units:
                raise ValueError(f"{sensor} needs three channels and a unit, one of {', '.join(units)}")
            if not least <= self.standard_range <= most:
                raise ValueError(f"a range of {self.range:g} {self.unit} is not {sensor}'s; check the unit")
        if self.sensor == "ppg" and (len(self.channels) != 1 or self.normalize != "standardize"):
            raise ValueError('a PPG needs one channel and normalize = "standardize", as its counts have no unit')
        return self

    @property
    def standard_range(self) -> float:
        """An accelerometer's range in g, or a gyroscope's in degrees a second."""
        assert self.sensor and self.unit
        return self.range / MOTION_UNITS[self.sensor][self.unit]


class Layout(Table):
    rate: float = Field(gt=0, le=1e6)  # Hz
    window: int = Field(gt=1)  # samples at that rate
    hop: int = Field(gt=0)
    decimate: int = Field(1, gt=0, le=128)
    components: int = Field(0, ge=0, le=1024)  # of the PCA; 0 hands on the samples themselves
    smooth: int = Field(1, gt=0, le=16)  # windows over which the activity firmware averages its scores
    signals: list[Signal] = Field(min_length=1, max_length=16)

    @model_validator(mode="after")
    def _consistent(self) -> Layout:
        if self.window % self.decimate or self.hop % self.decimate:
            raise ValueError("window and hop must be multiples of decimate")
        if self.hop > self.window:
            raise ValueError("hop cannot exceed window")
        if not 2 <= self.length <= MAX_WINDOW:
            raise ValueError(f"window / decimate must be from 2 to {MAX_WINDOW}")
        if self.components > self.length:
            raise ValueError("components cannot exceed window / decimate")
        if any(signal.lowpass and signal.lowpass >= self.rate / self.decimate / 2 for signal in self.signals):
            raise ValueError("lowpass must be below half of rate / decimate")
        if len(self.channels) > MAX_CHANNELS:
            raise ValueError(f"the limit is {MAX_CHANNELS} channels in all")
        sensors = [signal.sensor for signal in self.signals if signal.sensor]
        if len(set(sensors)) < len(sensors):
            raise ValueError("two signals name the same sensor")
        return self

    @property
    def length(self) -> int:
        """The number of samples in a window after decimation."""
        return self.window // self.decimate

    @property
    def channels(self) -> list[str]:
        return [channel for signal in self.signals for channel in signal.channels]

    def columns(self) -> list[tuple[Signal, slice]]:
        """Each signal, and where its channels are in a sample."""
        edges = pairwise(accumulate((len(signal.channels) for signal in self.signals), initial=0))
        return [(signal, slice(*pair)) for signal, pair in zip(self.signals, edges, strict=True)]

    @property
    def output_shape(self) -> tuple[int, int]:
        return self.components or self.length, len(self.channels)

    @property
    def row_hop(self) -> int | None:
        """The rows by which each window moves on. It is None if PCA or normalization changes the rows that remain."""
        is_by_rows = not self.components and all(signal.normalize == "none" for signal in self.signals)
        return self.hop // self.decimate if is_by_rows else None

    def cutoff(self, signal: Signal) -> float | None:
        """The low-pass filter's cut-off. Decimation always needs one, or frequencies above the new rate would alias."""
        return signal.lowpass or (0.35 * self.rate / self.decimate if self.decimate > 1 else None)


class Constants(Table):
    """The integers of one signal."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    taps: list[Annotated[int, Field(ge=-32768, le=32767)]] = Field(max_length=MAX_TAPS)  # none: no filter
    basis: bytes = Field(repr=False)  # int8, a row for each component
    multipliers: list[Annotated[int, Field(ge=0, le=1 << MULTIPLIER_BITS)]]  # one for each component, or just one
    shift: int = Field(ge=1, le=60)

    def rows(self, length: int) -> np.ndarray:
        return np.frombuffer(self.basis, np.int8).reshape(-1, length)


class FrontEnd(Table):
    format: Literal[1] = 1
    layout: Layout
    constants: list[Constants]

    @model_validator(mode="after")
    def _constants_suit_layout(self) -> FrontEnd:
        layout = self.layout
        if len(self.constants) != len(layout.signals) or any(
            len(each.basis) != layout.components * layout.length
            or len(each.multipliers) != (layout.components or 1)
            or len(each.taps) % 4
            or b"\x80" in each.basis  # -128 could overflow a sum
            or sum(map(abs, each.taps)) >= (2 << TAP_BITS) - 1
            for each in self.constants
        ):
            raise ValueError("its constants do not match its layout")
        return self

    def metadata(self) -> dict[str, bytes]:
        return {FRONT_END_KEY: self.model_dump_json().encode()}

    @staticmethod
    def of_model(metadata: Mapping[str, bytes]) -> FrontEnd | None:
        """The front end that a model carries, if any."""
        if FRONT_END_KEY not in metadata:
            return None
        try:
            return FrontEnd.model_validate_json(metadata[FRONT_END_KEY])
        except ValidationError as error:
            raise BadInput(f"the model's front end ({FRONT_END_KEY}) cannot be used: {explain(error)}") from None
