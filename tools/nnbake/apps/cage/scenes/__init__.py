"""Synthetic 640x480 fisheye frames of a mouse cage in a rack: the built-in data for the cage networks.

A scene is one camera on one rack with one cage. Its frames differ in light, noise, how the cage was pushed in,
the mice, the bottle and the food. Scenes are the groups, so a test sees only racks that training never saw.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from nnbake.apps.cage.scenes.lens import Canvas, Lens, expose
from nnbake.apps.cage.scenes.props import Cage, draw_passer_by, draw_rack
from nnbake.common.errors import BadInput
from nnbake.common.progress import track
from nnbake.data.image_labels import Catalogue
from nnbake.data.images import ImageSet, allocate
from nnbake.data.pixels import Crop

FRAMES_PER_SCENE = 4
REGIONS = {
    "cage": Crop(x=76, y=308, width=128, height=128),
    "bottle": Crop(x=124, y=120, width=100, height=100),
    "food": Crop(x=188, y=112, width=400, height=204),
    "overview": Crop(x=80, y=64, width=480, height=360),
}
QUESTIONS = ("cage", "bottle", "food")

# The share of the hopper's height. Levels in the gaps are left out, as a person labelling frames would leave them.
_FILLS = {"food-empty": (0.0, 0.04), "food-low": (0.14, 0.36), "food-high": (0.55, 0.95)}


@dataclass(frozen=True)
class Shot:
    """One frame's truth. With no cage, the other two questions have no answer."""

    seed: int
    scene: int
    number: int
    answers: dict[str, str]

    @property
    def group(self) -> str:
        return f"scene{self.scene:05}"

    @property
    def name(self) -> str:
        return f"synthetic-{self.group}-{self.number}"

    def render(self) -> np.ndarray:
        lens, rack, cage = _scene(self.seed, self.scene)
        random = np.random.default_rng([self.seed, self.scene, 2, self.number])
        image = rack.copy()
        if random.random() < 0.25:
            draw_passer_by(Canvas(image, lens), random)
        if self.answers["cage"] == "cage-on":
            canvas = Canvas(image, lens.moved(random.uniform(-1, 1, 3) * (0.35, 0.1, 0.35)))
            fill = random.uniform(*_FILLS[self.answers["food"]])
            cage.draw(canvas, random, self.answers["bottle"] == "bottle-on", fill)
        return expose(image, random)


@functools.lru_cache(maxsize=1)
def _scene(seed: int, scene: int) -> tuple[Lens, Image.Image, Cage]:
    random = np.random.default_rng([seed, scene, 0])
    lens = Lens.mounted(random)
    return lens, draw_rack(lens, random), Cage.made(random)


def shots(scenes: int, seed: int = 0) -> list[Shot]:
    """Plan the frames of so many scenes. Two in three have a cage, and no scene depends on how many are asked for."""
    planned = []
    for scene in range(scenes):
        random = np.random.default_rng([seed, scene, 1])
        for number in range(FRAMES_PER_SCENE):
            answers = {"cage": "cage-off", "bottle": "", "food": ""}
            if random.random() < 2 / 3:
                bottle, food = random.choice(["bottle-off", "bottle-on"]), random.choice(list(_FILLS))
                answers = {"cage": "cage-on", "bottle": str(bottle), "food": str(food)}
            planned.append(Shot(seed, scene, number, answers))
    return planned


def catalogue(planned: Sequence[Shot], questions: Sequence[str] = QUESTIONS) -> Catalogue:
    columns = {question: [shot.answers[question] for shot in planned] for question in questions}
    return Catalogue([shot.name for shot in planned], columns, [shot.group for shot in planned])


def render_images(shape: Sequence[int], region: str, questions: Sequence[str], scenes: int, seed: int = 0) -> ImageSet:
    """The region, as inputs of this shape, of each frame that answers one of the questions."""
    if region not in REGIONS or not set(questions) <= set(QUESTIONS):
        raise BadInput(
            f"the synthetic scenes have the regions {', '.join(REGIONS)} and answer only {', '.join(QUESTIONS)}; "
            "give your own pictures with --data"
        )
    planned = [shot for shot in shots(scenes, seed) if any(shot.answers[question] for question in questions)]
    pixels = allocate(len(planned), shape)
    for row, shot in enumerate(track(planned, "Rendering synthetic scenes")):
        pixels[row] = REGIONS[region].cut(shot.render(), (shape[0], shape[1])).reshape(shape)
    return ImageSet(pixels, catalogue(planned, questions), REGIONS[region])
