"""What `nnbake init` does: look at a folder of recordings or pictures, and write a first recipe for it.

For recordings, `survey` reads the files, `naming` finds their classes and subjects, and `signals` their units and rate.
`for_recordings` and `for_pictures` choose the rest, and fill the templates. What the files leave open raises a
`Question`.
"""

from pathlib import Path

from nnbake.apps.activity.recordings.reading import SUFFIXES
from nnbake.common.errors import BadInput
from nnbake.common.outputs import OutputFolder
from nnbake.data import image_labels, regions
from nnbake.data.image_files import open_entries
from nnbake.train.starter import for_pictures, for_recordings
from nnbake.train.starter.draft import Answers, Draft, Question

__all__ = ["Answers", "Draft", "Question", "draft_recipe", "write_recipe"]


def draft_recipe(source: Path, answers: Answers) -> Draft:
    """Draft a recipe, and load the data with it, to be sure that training will accept both."""
    kind = answers.kind or _kind_of(source)
    module = for_recordings if kind == "recordings" else for_pictures
    if others := [name for name in answers.given() if name not in ("kind", "predict", *module.OPTIONS)]:
        raise BadInput(f"--{others[0].replace('_', '-')} does not apply to {kind}")
    drafted: Draft = module.draft(source, answers)
    return drafted


def write_recipe(path: Path, draft: Draft) -> None:
    """A recipe is there to be edited, so none is ever replaced."""
    folder = OutputFolder(path.parent)
    if folder.foreign([path.name]) and not (path.is_file() and path.read_bytes() == draft.text.encode()):
        raise BadInput(f"{path} exists already. Remove it, or choose another name.")
    folder.write({path.name: draft.text})


def _kind_of(source: Path) -> str:
    with open_entries(source) as entries:
        names = [Path(entry.name.casefold()) for entry in entries]
        pictures = sum(entry.is_image for entry in entries)
    recordings = sum(name.suffix in SUFFIXES for name in names)
    if pictures and (not recordings or {image_labels.FILE_NAME, regions.FILE_NAME} & {name.name for name in names}):
        return "images"
    if not recordings:
        raise BadInput(f"{source} holds no recordings ({', '.join(SUFFIXES)} files) and no pictures")
    if pictures:
        raise Question(
            f"{source} holds {recordings} tables and {pictures} pictures. Which are the data?", "kind", "recordings"
        )
    if source.suffix.lower() == ".zip":
        raise BadInput(f"recordings are not read from a zip: unpack {source.name} first")
    return "recordings"
