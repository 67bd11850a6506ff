"""The runner as a library: its C, which needs no chip, and what it says of its models. See docs/build-systems.md."""

from nnbake.runner.description import Description, describe, file_digest, read_descriptions
from nnbake.runner.library import is_runner_file, runner_files, with_runner

__all__ = [
    "Description",
    "describe",
    "file_digest",
    "is_runner_file",
    "read_descriptions",
    "runner_files",
    "with_runner",
]
