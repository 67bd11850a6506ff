"""regions.toml: the named rectangles of a fixed camera's frame."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from nnbake.common.errors import BadInput
from nnbake.common.schema import Table, explain, parse_toml
from nnbake.data.pixels import Crop

FILE_NAME = "regions.toml"
ANY = "*"  # the name of the region for every recipe that finds none of its own

_Length = Annotated[int, Field(gt=0, le=65535)]


class _Frame(Table):
    width: _Length
    height: _Length


class _Region(_Frame):
    x: int
    y: int


class _File(Table):
    format: Literal[1] = 1
    frame: _Frame
    regions: dict[str, _Region]


def parse_regions(data: bytes) -> dict[str, Crop]:
    try:
        file = _File.model_validate(parse_toml(data, FILE_NAME))
    except ValidationError as error:
        raise BadInput(f"{FILE_NAME}: {explain(error)}") from error
    frame = (file.frame.height, file.frame.width)
    return {name: Crop(**region.model_dump(), frame=frame) for name, region in file.regions.items()}


def format_regions(regions: Mapping[str, Crop]) -> str:
    """Return the text of a regions.toml. All the regions must share a frame, and only ANY may need quotes as a key."""
    height, width = next(iter(regions.values())).frame
    lines = ["format = 1", f"frame = {{ width = {width}, height = {height} }}", "", "[regions]"]
    for name, crop in regions.items():
        key = f'"{name}"' if name == ANY else name
        lines.append(f"{key} = {{ x = {crop.x}, y = {crop.y}, width = {crop.width}, height = {crop.height} }}")
    return "\n".join(lines) + "\n"
