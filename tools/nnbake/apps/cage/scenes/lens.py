"""A fisheye camera that draws shapes in space, and the light and noise that it adds.

Lengths are centimetres: x to the right, y down, z away from the camera. Straight edges are cut into short pieces
before they are projected, so they bend as they do through a real lens and no picture is ever warped.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter

from nnbake.data.pixels import VGA

HEIGHT, WIDTH = VGA
_STEPS = np.linspace(0, 1, 13)[:, None]  # along each edge


@dataclass(frozen=True)
class Lens:
    """An equidistant fisheye: a point's distance from the picture's centre is `focal` times its angle off axis."""

    focal: float  # pixels a radian
    position: np.ndarray
    rotation: np.ndarray

    @staticmethod
    def mounted(random: np.random.Generator) -> "Lens":
        """Place a lens as a person would screw it to the rack: within 2 degrees and 3 mm."""
        pitch, yaw, roll = np.radians(random.uniform(-2, 2, 3))
        turn = np.array([[0, -roll, yaw], [roll, 0, -pitch], [-yaw, pitch, 0]])
        return Lens(random.uniform(252, 268), random.uniform(-0.3, 0.3, 3), np.eye(3) + turn + turn @ turn / 2)

    def moved(self, offset: np.ndarray) -> "Lens":
        return Lens(self.focal, self.position + offset, self.rotation)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's (x, y) in the picture, and the pixels that a centimetre covers there."""
        seen = (points - self.position) @ self.rotation
        off_axis = np.hypot(seen[..., 0], seen[..., 1]) + 1e-9
        stretch = self.focal * np.arctan2(off_axis, seen[..., 2]) / off_axis
        distance = np.hypot(off_axis, seen[..., 2])
        return seen[..., :2] * stretch[..., None] + (WIDTH / 2, HEIGHT / 2), self.focal / distance


class Canvas:
    """Shapes cover those drawn before them. Shades run from 0, black, to 255."""

    def __init__(self, image: Image.Image, lens: Lens) -> None:
        self.image, self.lens, self._pen = image, lens, ImageDraw.Draw(image)

    def panel(self, corners: ArrayLike, shade: float) -> None:
        self._pen.polygon(self._outline(corners), _grey(shade))

    def cover(self, corners: ArrayLike, surface: float | Image.Image, opacity: float = 1) -> None:
        """A panel that is clear to some degree, or has a texture."""
        mask = Image.new("L", self.image.size)
        ImageDraw.Draw(mask).polygon(self._outline(corners), _grey(255 * opacity))
        self.image.paste(surface if isinstance(surface, Image.Image) else _grey(surface), mask=mask)

    def rods(self, starts: ArrayLike, ends: ArrayLike, thickness: float, shade: float) -> None:
        paths, zoom = self.lens.project(_edges(np.atleast_2d(starts), np.atleast_2d(ends)))
        for path, width in zip(paths.reshape(len(paths), -1).tolist(), zoom.mean(axis=1) * thickness, strict=True):
            self._pen.line(path, _grey(shade), max(1, round(width)), "curve" if width > 6 else None)

    def balls(self, centres: ArrayLike, radii: ArrayLike, shades: ArrayLike, rim: float = 1) -> None:
        """`radii` is one length, or (across, down) for each. The edge is `rim` times as bright as the rest."""
        middles, zoom = self.lens.project(np.atleast_2d(centres))
        reach = zoom[:, None] * radii
        boxes = np.hstack([middles - reach, middles + reach]).tolist()
        for box, shade in zip(boxes, np.broadcast_to(shades, len(boxes)).tolist(), strict=True):
            self._pen.ellipse(box, _grey(shade), _grey(shade * rim), 2)

    def _outline(self, corners: ArrayLike) -> list[float]:
        points = np.asarray(corners, float)
        return self.lens.project(_edges(points, np.roll(points, -1, axis=0)))[0].ravel().tolist()


def _edges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return starts[:, None] + (ends - starts)[:, None] * _STEPS


def _grey(shade: float) -> int:
    return min(255, max(0, round(shade)))


def mottle(random: np.random.Generator, grain: int, shade: float, contrast: float) -> Image.Image:
    """A whole picture of random patches about `grain` pixels wide."""
    patches = random.normal(shade, contrast, (HEIGHT // grain, WIDTH // grain)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(patches).resize((WIDTH, HEIGHT), Image.Resampling.NEAREST)


def expose(image: Image.Image, random: np.random.Generator) -> np.ndarray:
    """What the sensor gives: soft focus, uneven light from dusk to glare, dark corners, haze and noise."""
    frame = np.array(image.filter(ImageFilter.BoxBlur(random.uniform(0.4, 1.4))), np.float32)
    lamps = np.exp(random.uniform(np.log(0.4), np.log(1.3)) + random.normal(0, 0.13, (4, 5))).astype(np.float32)
    frame *= _blend(HEIGHT, 4) @ lamps @ _blend(WIDTH, 5).T
    frame *= _vignette()
    start = random.integers(frame.size)
    frame += _noise()[start : start + frame.size].reshape(VGA) * random.uniform(1.5, 9)
    frame += random.uniform(0, 25)
    return frame.clip(0, 255, out=frame).astype(np.uint8)


@functools.cache
def _blend(pixels: int, knots: int) -> np.ndarray:
    """The weights that interpolate linearly between evenly spaced knots."""
    distance = np.linspace(0, knots - 1, pixels)[:, None] - np.arange(knots)
    return np.maximum(1 - abs(distance), 0).astype(np.float32)


@functools.cache
def _vignette() -> np.ndarray:
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    radius = np.hypot(x - WIDTH / 2, y - HEIGHT / 2)
    return ((1 - 0.35 * (radius / 370) ** 2) * np.clip((385 - radius) / 25, 0, 1)).astype(np.float32)


@functools.cache
def _noise() -> np.ndarray:
    """Return two frames' worth of noise. Reading it from a random place is ten times quicker than drawing more."""
    return np.random.default_rng(0).standard_normal(2 * HEIGHT * WIDTH, np.float32)
