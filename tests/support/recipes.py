"""Recipes from text, read as a user's file is. This needs the train extra."""

import tempfile
from pathlib import Path

from nnbake.train.recipe import load_recipe


def recipe_from(text, name="pace"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.toml")
        path.write_text(text, encoding="utf-8")
        return load_recipe(path)
