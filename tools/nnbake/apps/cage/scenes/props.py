"""What the camera sees: a rack, and on it a clear cage with bedding, mice, a water bottle and a food hopper."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from nnbake.apps.cage.scenes.lens import HEIGHT, WIDTH, Canvas, Lens, mottle

# The cage's walls, and the hopper's
LEFT, RIGHT, TOP, FLOOR, NEAR, FAR = -9.5, 16.0, -7.5, 8.0, 8.0, 26.0
HOPPER_LEFT, HOPPER_RIGHT, HOPPER_TOP, HOPPER_BOTTOM, HOPPER_NEAR = -3.0, 9.5, -5.6, 1.6, 9.5

Corners = list[tuple[float, float, float]]


def _facing(left: float, top: float, right: float, bottom: float, z: float) -> Corners:
    return [(left, top, z), (right, top, z), (right, bottom, z), (left, bottom, z)]


def _level(left: float, right: float, y: float, near: float, far: float) -> Corners:
    return [(left, y, near), (right, y, near), (right, y, far), (left, y, far)]


def _side(x: float) -> Corners:
    return [(x, TOP, NEAR), (x, TOP, FAR), (x, FLOOR, FAR), (x, FLOOR, NEAR)]


def draw_rack(lens: Lens, random: np.random.Generator) -> Image.Image:
    """The empty slot: a cluttered room behind, then shelves, uprights, hoses and litter."""
    canvas = Canvas(Image.new("L", (WIDTH, HEIGHT), int(random.uniform(50, 170))), lens)
    for _ in range(random.integers(15, 40)):
        (x, y), (across, down) = random.uniform(-110, 110, 2), random.uniform(4, 35, 2)
        canvas.panel(
            _facing(x - across, y - down, x + across, y + down, random.uniform(45, 70)), random.uniform(25, 215)
        )
    steel = random.uniform(60, 190)
    canvas.panel(_level(-60, 60, FLOOR + 1, 1, 30), steel * random.uniform(0.6, 1.1))
    canvas.panel(_level(-60, 60, TOP - 4, 1, 30), steel * random.uniform(0.4, 0.9))
    for x in (LEFT - random.uniform(3, 9), RIGHT + random.uniform(3, 9)):
        canvas.rods([(x, -40, 29), (x, FLOOR + 1, 2)], [(x, 40, 29), (x, FLOOR + 1, 29)], 1.6, steel * 1.2)
    for _ in range(random.integers(5)):
        start, end = random.uniform((-45, -25, 27), (45, 25, 32), (2, 3))
        canvas.rods(start, end, random.uniform(0.5, 2), random.uniform(20, 220))
    for _ in range(random.integers(4)):  # spilt bedding, so that its texture alone does not mean a cage
        spill = random.uniform((-14, FLOOR + 1, 7), (14, FLOOR + 1, 16)) + random.normal(0, (2, 0, 1.5), (60, 3))
        canvas.balls(spill, 0.2, random.uniform(110, 220, len(spill)))
    return canvas.image


def draw_passer_by(canvas: Canvas, random: np.random.Generator) -> None:
    x, shade = random.uniform(-70, 70), random.uniform(30, 230)
    canvas.panel(_facing(x - 12, -9, x + 12, 10, 33), shade)


@dataclass(frozen=True)
class Cage:
    """One cage's materials, which stay the same from frame to frame."""

    plastic: float
    haze: float
    steel: float
    pellet: float
    fur: float
    wire_pitch: float
    bedding: Image.Image

    @staticmethod
    def made(random: np.random.Generator) -> "Cage":
        return Cage(
            plastic=random.uniform(140, 220),
            haze=random.uniform(0.12, 0.3),
            steel=random.uniform(150, 240),
            pellet=random.uniform(105, 190),
            fur=random.uniform(15, 235),
            wire_pitch=random.uniform(0.9, 1.3),
            bedding=mottle(random, int(random.integers(4, 9)), random.uniform(120, 200), 32),
        )

    def draw(self, canvas: Canvas, random: np.random.Generator, bottle: bool, fill: float) -> None:
        """Draw from the far wall to the near one. `fill` is the share of the hopper's height that food reaches."""
        canvas.cover(_facing(LEFT, TOP, RIGHT, FLOOR, FAR), self.plastic, 2 * self.haze)
        canvas.cover(_side(LEFT), self.plastic * 0.8, 2 * self.haze)
        canvas.cover(_side(RIGHT), self.plastic * 0.8, 2 * self.haze)
        canvas.rods([(LEFT, TOP, FAR), (RIGHT, TOP, FAR)], [(LEFT, FLOOR, FAR), (RIGHT, FLOOR, FAR)], 0.6, self.plastic)
        self._draw_lid(canvas)
        self._draw_bedding(canvas, random)
        for _ in range(random.integers(4)):
            self._draw_mouse(canvas, random)
        if bottle:
            self._draw_bottle(canvas, random)
        self._draw_hopper(canvas, random, fill)
        self._draw_near_wall(canvas, random)

    def _draw_lid(self, canvas: Canvas) -> None:
        xs = np.arange(LEFT, RIGHT, self.wire_pitch)
        canvas.rods([(x, TOP, NEAR) for x in xs], [(x, TOP, FAR) for x in xs], 0.15, self.steel)

    def _draw_bedding(self, canvas: Canvas, random: np.random.Generator) -> None:
        surface = FLOOR - random.uniform(1, 2.2)
        outline = [(LEFT, FLOOR, NEAR), *np.roll(_level(LEFT, RIGHT, surface, NEAR, FAR)[::-1], 1, axis=0)]
        canvas.cover([*outline, (RIGHT, FLOOR, NEAR)], self.bedding)
        nest = random.uniform((LEFT + 2, surface - 0.5, NEAR + 3), (RIGHT - 2, surface, FAR - 2))
        canvas.balls(nest + random.normal(0, (1.2, 0.5, 0.5), (14, 3)), 0.7, random.uniform(150, 240, 14), rim=0.8)

    def _draw_mouse(self, canvas: Canvas, random: np.random.Generator) -> None:
        body = random.uniform((LEFT + 3, FLOOR - 3.8, NEAR + 3), (RIGHT - 3, FLOOR - 3, FAR - 2))
        facing = random.choice((-1, 1))
        canvas.rods(body, np.add(body, (-6 * facing, random.uniform(-1, 1.5), 0)), 0.25, 150)
        parts = np.add(body, [(0, 0, 0), (2.5 * facing, -0.5, 0), (2.1 * facing, -1.5, 0)])
        canvas.balls(parts, [(2.4, 1.5), (1.2, 0.9), (0.5, 0.6)], self.fur, rim=0.8)

    def _draw_bottle(self, canvas: Canvas, random: np.random.Generator) -> None:
        """Only the bottle's end shows: the shoulder, the cap and the spout."""
        tip = random.uniform((-6.5, -1.3, 10), (-5.7, -0.5, 10.6))
        up = np.array([random.uniform(-0.3, -0.1), -1, 0])
        axes = np.array([(-up[1], up[0], 0), up])
        shoulder = [(-1, 3.4), (-1.8, 4.4), (-1.8, 6.3), (1.8, 6.3), (1.8, 4.4), (1, 3.4)]
        canvas.panel(tip + shoulder @ axes, self.plastic * random.uniform(0.8, 1.1))
        canvas.panel(tip + [(-1.25, 2.3), (-1.25, 3.5), (1.25, 3.5), (1.25, 2.3)] @ axes, random.uniform(15, 70))
        canvas.rods(tip, tip + 2.4 * up, 0.8, self.steel * 0.35)
        canvas.rods(tip, tip + 2.4 * up, 0.3, self.steel * 1.1)

    def _draw_hopper(self, canvas: Canvas, random: np.random.Generator, fill: float) -> None:
        height, z = HOPPER_BOTTOM - HOPPER_TOP, HOPPER_NEAR
        canvas.cover(_facing(HOPPER_LEFT, HOPPER_TOP, HOPPER_RIGHT, HOPPER_BOTTOM, z + 1), self.steel * 0.35, 0.6)
        count = round(fill * 230)
        across, up = random.random((2, count))
        heap = fill * (1 + random.uniform(-0.35, 0.35) * (across - 0.5))
        xs = HOPPER_LEFT + 0.5 + across * (HOPPER_RIGHT - HOPPER_LEFT - 1)
        centres = np.stack([xs, HOPPER_BOTTOM - 0.4 - up * heap * height, np.full(count, z + 0.5)], axis=1)
        canvas.balls(centres, random.uniform(0.35, 0.7, (count, 2)), random.normal(self.pellet, 18, count), rim=0.45)
        xs = np.arange(HOPPER_LEFT, HOPPER_RIGHT, self.wire_pitch)
        canvas.rods([(x, TOP, z) for x in xs], [(x, HOPPER_BOTTOM, z) for x in xs], 0.12, self.steel)
        frame = _facing(HOPPER_LEFT, HOPPER_TOP, HOPPER_RIGHT, HOPPER_BOTTOM, z)
        canvas.rods(frame, np.roll(frame, 1, axis=0), 0.22, self.steel)

    def _draw_near_wall(self, canvas: Canvas, random: np.random.Generator) -> None:
        wall = _facing(LEFT, TOP, RIGHT, FLOOR, NEAR)
        canvas.cover(wall, self.plastic, self.haze)
        canvas.rods(wall, np.roll(wall, 1, axis=0), 0.55, self.plastic * 0.4)
        canvas.rods(wall, np.roll(wall, 1, axis=0), 0.25, self.plastic * 1.1)
        scratches = random.uniform(wall[0], wall[2], (random.integers(1, 8), 3))
        canvas.rods(scratches, scratches + random.normal(0, (1.5, 1.5, 0), scratches.shape), 0.03, self.plastic)
        if random.random() < 0.4:  # a lamp's reflection
            x, y, _ = random.uniform(wall[0], wall[2])
            canvas.cover(_facing(x - 2, y - 0.5, x + 2, y + 0.5, NEAR), 255, random.uniform(0.2, 0.6))
