"""The host's crop and scale, against the definition and against the firmware's C."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnbake.common import paths
from nnbake.common.errors import BadInput
from nnbake.data.pixels import CROP_KEY, Crop, prepare, scale

HARNESS = """
#include "apps/cage/crop.c"

void cut(const crop_region *region, const uint8_t *frame, unsigned width, unsigned height, uint8_t *result)
{
    uint32_t sums[1024];
    cropper crop;
    crop_begin(&crop, region, sums, result);
    for (unsigned y = 0; y < height; y++)
        crop_row(&crop, y, frame + y * width);
}
"""
GUARD = 64


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.fixture(scope="module")
def cut_in_c(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a host C compiler")
    library = tmp_path_factory.mktemp("crop") / "crop.so"
    flags = ["-std=c99", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{paths.FIRMWARE}"]
    subprocess.run(["cc", *flags, "-xc", "-", "-o", library], input=HARNESS, text=True, check=True)
    function = ctypes.CDLL(str(library)).cut

    def cut(frame, crop, size):
        region = np.array([crop.x, crop.y, crop.width, crop.height, size[1], size[0]], np.uint16)
        result = np.full(size[0] * size[1] + GUARD, 0xA5, np.uint8)
        function(region.ctypes, frame.ctypes, frame.shape[1], frame.shape[0], result.ctypes)
        assert (result[-GUARD:] == 0xA5).all()
        return result[:-GUARD].reshape(size)

    return cut


@st.composite
def crops(draw, frame=(48, 64)):
    x, y = draw(st.integers(0, frame[1] - 1)), draw(st.integers(0, frame[0] - 1))
    return Crop(x, y, draw(st.integers(1, frame[1] - x)), draw(st.integers(1, frame[0] - y)), frame)


sizes = st.tuples(st.integers(1, 80), st.integers(1, 80))


@settings(max_examples=400)
@given(crops(), sizes, st.integers(0, 9))
def test_the_firmware_cuts_the_same_bytes(cut_in_c, crop, size, seed):
    frame = noise(*crop.frame, seed=seed)
    assert np.array_equal(cut_in_c(frame, crop, size), crop.cut(frame, size))


@pytest.mark.parametrize("size", [(1, 1), (1024, 1024), (1023, 3)])
def test_the_largest_white_frame_does_not_overflow(cut_in_c, size):
    frame, crop = np.full((1024, 1024), 255, np.uint8), Crop(0, 0, 1024, 1024, (1024, 1024))
    assert (cut_in_c(frame, crop, size) == 255).all()
    assert (crop.cut(frame, size) == 255).all()


def test_shrinking_takes_rounded_means_and_enlarging_repeats():
    picture = np.array([[0, 1, 10, 20, 31], [0, 1, 10, 20, 30]], np.uint8)
    assert scale(picture, (1, 2)).tolist() == [[1, 20]]
    assert scale(picture[:, :2], (3, 4)).tolist() == [[0, 0, 1, 1]] * 3


def test_colour_channels_are_scaled_apart():
    picture = noise(30, 41, 3)
    assert np.array_equal(scale(picture, (7, 9))[..., 1], scale(picture[..., 1], (7, 9)))


def test_a_larger_photo_is_first_brought_to_the_frames_size():
    frame, crop = noise(48, 64), Crop(5, 7, 20, 30, (48, 64))
    photo = frame.repeat(3, axis=0).repeat(3, axis=1)
    assert np.array_equal(prepare(photo, (10, 10), crop), crop.cut(frame, (10, 10)))


def test_a_picture_of_the_inputs_size_is_taken_as_cut_and_another_shape_is_refused():
    crop = Crop(5, 7, 20, 30, (48, 64))
    assert np.array_equal(prepare(noise(10, 10), (10, 10), crop), noise(10, 10))
    with pytest.raises(BadInput, match=r"upright\.jpg is 48x64, not the shape of the 64x48"):
        prepare(noise(64, 48), (10, 10), crop, "upright.jpg")


@given(crops())
def test_a_model_carries_its_crop(crop):
    assert Crop.of_model(crop.metadata()) == crop


@pytest.mark.parametrize(
    "entry", [b"", b"[]", b"\xff", b'{"frame": [1]}', b'{"frame": [9, 9], "x": 5, "y": 0, "width": 5, "height": 1}']
)
def test_a_damaged_crop_is_refused(entry):
    with pytest.raises(BadInput):
        Crop.of_model({CROP_KEY: entry})
