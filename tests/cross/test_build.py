import os
from dataclasses import replace

import numpy as np
import pytest

from nnbake.boards import RUNNER_FLASH, RUNNER_RAM, board_names, load_board
from nnbake.build import build_image, image, toolchain
from nnbake.common import paths
from nnbake.common.errors import CheckFailed
from nnbake.device import Device, open_port
from support.board_files import board_file
from support.toy_models import INVERT, toy_app

VALUES = np.arange(64, dtype=np.uint8)


def outputs(built, name):
    with open_port(built) as connection:
        return Device(connection).models[name].run(VALUES).outputs[0][0]


@pytest.mark.parametrize("name", board_names())
def test_each_compiler_builds_a_clean_runner_that_works_with_the_largest_arena(name, compiler):
    board = load_board(name)
    app = toy_app(invert=(INVERT, 64), arena=board.target().ram)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nnbake.build.sources.CFLAGS", (*image.project(board, app).cflags, "-Werror"))
        built = build_image(board, app)
    assert built.compiler.startswith(compiler)
    assert built.flash < RUNNER_FLASH
    assert built.ram - app.arena < RUNNER_RAM
    np.testing.assert_array_equal(outputs(built, "invert"), ~VALUES)


def test_the_firmwares_own_memory_functions(compiler):
    body = """
        volatile unsigned n = in[29];
        memcpy(out, in, 2 * n); memmove(out + 3, out + 1, n);
        memmove(out + 33, out + 34, n - 6); memset(out + 9, 7, n - 8);
    """
    expected = np.zeros(64, np.uint8)
    expected[:58] = VALUES[:58]
    expected[3:32], expected[33:56] = VALUES[1:30], VALUES[34:57]
    expected[9:30] = 7
    np.testing.assert_array_equal(outputs(build_image(load_board("cloudjam"), toy_app(m=(body, 64))), "m"), expected)


def test_only_what_changed_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "CACHE", tmp_path)
    compiled, compile_one = [], toolchain.Toolchain.compile
    monkeypatch.setattr(
        toolchain.Toolchain, "compile", lambda *call: (compiled.append(call[1].name), compile_one(*call))
    )
    board = load_board("cloudjam")

    def rebuilt(board, body):
        compiled.clear()
        return build_image(board, toy_app(m=(body, 64))).build_id, set(compiled)

    first, everything = rebuilt(board, INVERT)
    assert rebuilt(board, INVERT) == (first, set())
    old = tmp_path / "build" / f"{first}.elf"
    os.utime(old, (0, 0))
    second, files = rebuilt(board, "EACH out[i] = in[i];")
    assert (files, old.exists()) == ({"m.c"}, False)
    third, files = rebuilt(board.model_copy(update={"clock_mhz": 48}), INVERT)
    assert {"chip.c", "uart.c"} <= files < everything - {"m.c"}
    assert len({first, second, third}) == 3


def test_a_users_board_file_sets_clock_pins_and_baud(tmp_path):
    path = board_file(tmp_path, "STM32L476RG", "PC4", "PC5", "clock_mhz = 48", "baud = 115200")
    built = build_image(load_board(path), toy_app(invert=(INVERT, 64)))
    with open_port(built) as connection:
        assert (connection.identity.clock_hz, connection.link.port.baudrate) == (48_000_000, 115_200)
    np.testing.assert_array_equal(outputs(built, "invert"), ~VALUES)


def test_an_image_too_large_for_the_flash_says_by_how_much(compiler):
    app = toy_app(m=("static const uint8_t table[600000] = {1, 2, 3}; out[0] = table[in[0] * 2000];", 4))
    with pytest.raises(
        CheckFailed, match=r"runner on cloudjam_f401 does not fit: it needs 8\d,\d+ more bytes of flash"
    ):
        build_image(load_board("cloudjam_f401"), app)


def test_a_compilers_refusal_is_passed_on():
    with pytest.raises(CheckFailed, match="no_such_function"):
        build_image(
            load_board("cloudjam"), replace(toy_app(m=(INVERT, 4)), generated={"x.c": "#error no_such_function"})
        )
