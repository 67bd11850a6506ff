"""Board files as users write them."""

from pathlib import Path

RELEASED = Path(__file__).parents[1] / "host" / "boards_0_1_0"  # the files that 0.1.0 shipped, with every key
# The shipped boards differ in many ways that most tests cannot see. These have one chip of each family.
ONE_OF_EACH_FAMILY = ["cloudjam", "cloudjam_f401", "nucleo_h743"]


def board_file(folder, chip, tx="PA2", rx="PA3", top="", uart=""):
    """`top` and `uart` are further lines for the top level and for that table."""
    path = folder / "mine.toml"
    path.write_text(f'format = 1\nchip = "{chip}"\n{top}\n[uart]\ntx = "{tx}"\nrx = "{rx}"\n{uart}\n')
    return path
