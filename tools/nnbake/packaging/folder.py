"""Writing a package without destroying the user's work: its files have common names, and its example invites edits."""

from collections.abc import Mapping
from pathlib import Path

from nnbake.common.outputs import OutputFolder, digest, has_banner

RECORD = ".nnbake-files"


def write_package(folder: Path, files: Mapping[str, str]) -> None:
    """Update the files that are as nnbake left them, keep the user's edits, and refuse where both have changed."""
    output = OutputFolder(folder, RECORD, has_banner)
    latest = {name: versions[-1] for name, versions in output.versions().items()}
    kept = {name for name in output.foreign(files) if digest(files[name].encode()) == latest.get(name)}
    output.write({name: text for name, text in files.items() if name not in kept})

    leftovers = latest.keys() - files.keys()  # a source left behind would still be compiled
    for name in leftovers.difference(output.foreign(leftovers)):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
