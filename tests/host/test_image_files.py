"""Pictures as cameras and phones save them."""

import io
import struct
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from nnbake.common.errors import BadInput
from nnbake.data.image_files import decode
from nnbake.data.images import read_images

GREY = np.random.default_rng(0).integers(0, 256, (12, 16), np.uint8)


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_luma_is_bt601_in_integers():
    colours = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    expected = (colours.astype(int) @ (19595, 38470, 7471) + 32768) >> 16
    assert np.array_equal(decode(saved(Image.fromarray(colours)), "a.png"), expected)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
def test_every_kind_of_png_gives_the_same_grey(mode):
    assert np.array_equal(decode(saved(Image.fromarray(GREY).convert(mode)), "a.png"), GREY)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_and_not_clipped(kind):
    assert np.array_equal(decode(saved(Image.fromarray(GREY.astype(np.uint16) * 257), kind), "a.png"), GREY)


def tiff(data, bits, channels=1):
    """Pillow cannot write 12 bits, or 16 in colour."""
    height, width = GREY.shape
    tags = {256: width, 257: height, 258: bits, 262: 1 if channels == 1 else 2, 273: 8, 277: channels, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)


def test_twelve_bits_are_scaled_where_the_file_gives_their_range():
    twelve = GREY.astype(np.uint16) * 16 + GREY // 16
    packed = bytes.fromhex("".join(f"{value:03x}" for value in twelve.ravel()))
    assert np.array_equal(decode(tiff(packed, 12), "a.tif"), GREY)
    assert np.array_equal(decode(b"P5 16 12 4095\n" + twelve.astype(">u2").tobytes(), "a.pgm"), GREY)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_fewer_bits_inside_sixteen_are_asked_about(bits):
    values = np.random.default_rng(0).integers(0, 1 << bits, (*GREY.shape, 3), np.uint16)
    grey = Image.fromarray(values[..., 0])
    for data in (saved(grey), saved(grey, "TIFF"), tiff(values.tobytes(), 16, channels=3)):
        with pytest.raises(BadInput, match=f"only the low {bits} of its 16 bits"):
            decode(data, "a.png")


@pytest.mark.parametrize("factor", [256, 257])
def test_a_dark_picture_that_was_widened_to_sixteen_bits_stays_dark(factor):
    assert np.array_equal(decode(saved(Image.fromarray(GREY.astype(np.uint16) // 16 * factor)), "a.png"), GREY // 16)


def test_what_lies_under_clear_pixels_does_not_count():
    clear = Image.fromarray(np.dstack([GREY, np.zeros_like(GREY)]))
    assert not decode(saved(clear), "a.png").any()


@pytest.mark.parametrize(
    ("pixels", "kind", "message"),
    [
        (GREY.astype(np.float32) / 255, "TIFF", "float, signed or 32-bit"),
        (GREY.astype(np.int32), "TIFF", "float, signed or 32-bit"),
        (GREY.astype(np.uint16), "PNG", "only the low 8 of its 16 bits"),
        (np.dstack([np.zeros_like(GREY), GREY]), "PNG", "dark on a transparent ground"),
        (np.dstack([GREY * 0, GREY * 0, GREY, (GREY > 200) * np.uint8(255)]), "PNG", "dark on a transparent ground"),
    ],
)
def test_a_picture_that_would_come_out_black_is_refused(pixels, kind, message):
    with pytest.raises(BadInput, match=f"a.png .*{message}"):
        decode(saved(Image.fromarray(pixels), kind), "a.png")


def test_light_ink_and_clear_corners_are_laid_over_black():
    assert np.array_equal(decode(saved(Image.fromarray(np.dstack([np.full_like(GREY, 255), GREY]))), "a.png"), GREY)
    alpha = np.full_like(GREY, 255)
    alpha[0, 0] = 0
    assert np.array_equal(decode(saved(Image.fromarray(np.dstack([GREY // 4, alpha]))), "a.png"), GREY // 4 & alpha)


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation_is_applied(orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    as_stored = decode(saved(Image.fromarray(GREY), "JPEG"), "a.jpg")
    assert np.array_equal(decode(saved(Image.fromarray(GREY), "JPEG", exif=exif), "a.jpg"), np.rot90(as_stored, turns))


def test_a_raw_frame_takes_the_size_that_fits():
    assert np.array_equal(decode(GREY.tobytes(), "a.RAW", raw_sizes=[(480, 640), (12, 16)]), GREY)
    with pytest.raises(BadInput, match=r"a\.raw has 192 bytes, which is not a raw 8-bit frame of 640x480"):
        decode(GREY.tobytes(), "a.raw")


def test_a_folder_as_it_comes_off_a_phone(tmp_path):
    picture = saved(Image.fromarray(GREY))
    files = {
        "on/IMG_10.PNG": saved(Image.fromarray(GREY.repeat(2, axis=0).repeat(3, axis=1))),
        "on/IMG_9.JPG": picture,  # messaging apps get suffixes wrong
        "off/è una prova.png": picture,
        **dict.fromkeys(["on/.DS_Store", "on/._IMG_9.JPG", "on/Thumbs.db", "on/IMG_9.MOV", "notes.txt"], b"junk"),
        **dict.fromkeys(["__MACOSX/on/IMG_9.JPG", ".thumbnails/1.jpg"], b"junk"),
    }
    with zipfile.ZipFile(tmp_path / "set.ZIP", "w") as archive:
        for name, content in files.items():
            (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "set" / name).write_bytes(content)
            archive.writestr(name.replace("/", "\\"), content)
    (tmp_path / "set/on/loop").symlink_to(tmp_path / "set")
    for source in ("set", "set.ZIP"):
        found = read_images(tmp_path / source, GREY.shape)
        assert found.catalogue.names == ["off/è una prova.png", "on/IMG_9.JPG", "on/IMG_10.PNG"]
        assert (found.pixels == GREY).all()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.png", saved(Image.fromarray(GREY))[:100]),
        ("cut.jpg", saved(Image.fromarray(GREY), "JPEG")[:-40]),
        ("empty.jpg", b""),
        ("phone.HEIC", b"\0\0\0\x18ftypheic"),
        ("broken.zip", b"PK"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named(tmp_path, name, content):
    (tmp_path / "on").mkdir()
    (tmp_path / "on/good.png").write_bytes(saved(Image.fromarray(GREY)))
    (tmp_path / "on" / name).write_bytes(content)
    with pytest.raises(BadInput, match=f"on/{name}"):
        read_images(tmp_path, (4, 4))


def damaged(data, changes):
    data = bytearray(data)
    for place, byte in changes:
        data[place % len(data)] = byte
    return bytes(data)


changes = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), min_size=1, max_size=4)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@given(changes=changes)
def test_a_damaged_picture_is_read_or_refused(kind, changes):
    with suppress(BadInput):
        assert decode(damaged(saved(Image.fromarray(GREY), kind), changes), "a.png").dtype == np.uint8


@given(changes=changes)
def test_a_damaged_zip_is_read_or_refused(tmp_path_factory, changes):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("on/a.raw"), bytes(16), zipfile.ZIP_DEFLATED)
    path = tmp_path_factory.getbasetemp() / "damaged.zip"
    path.write_bytes(damaged(file.getvalue(), changes))
    with suppress(BadInput):
        assert not read_images(path, (4, 4)).pixels.any()
