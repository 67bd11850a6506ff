"""`generate --package`. CMake is really run; Arduino's and Zephyr's own tools are not."""

import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.common.files import write_files
from nnbake.device import validate
from nnbake.packaging import write_package
from nnbake.packaging.library import LAYOUTS
from nnbake.reference import run_reference
from support.own_firmware import on_a_port
from support.small_models import save_small_cnn

needs_cmake = pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("cc")), reason="needs cmake and cc")

ARDUINO_STAND_IN = """
#include <cstdio>
struct {
    void begin(long) {}
    void print(const char *text) { printf("%s", text); }
    void println(int number) { printf("%d\\n", number); }
} Serial;
void delay(long) {}
#include "examples/Run/Run.ino"
int main() { setup(); loop(); }
"""

ZEPHYR_STAND_IN = """
add_executable(app)
file(STRINGS prj.conf settings REGEX "=y$")
foreach(line ${settings})
  string(REPLACE "=y" "" setting ${line})
  set(${setting} y)
endforeach()
target_include_directories(app PRIVATE ${CMAKE_CURRENT_LIST_DIR})
macro(zephyr_library_named name)
  add_library(${name} STATIC)
  set(library ${name})
  target_link_libraries(app PRIVATE ${name})
endmacro()
macro(zephyr_library_sources)
  target_sources(${library} PRIVATE ${ARGN})
endmacro()
macro(zephyr_include_directories)
  target_include_directories(${library} PUBLIC ${ARGN})
endmacro()
enable_language(C)
add_subdirectory(${EXTRA_ZEPHYR_MODULES}/zephyr module)
"""

# The runner's examples get standard input and output for their serial line.
LINE = """
#include <poll.h>
#include <stdint.h>
#include <unistd.h>
static inline int line_read(unsigned char *byte)
{
    struct pollfd input = {0, POLLIN, 0};
    return poll(&input, 1, 1) > 0 && read(0, byte, 1) == 1 ? 0 : -1;
}
"""

ARDUINO_H = """
#define F_CPU 64000000L
struct {
    void begin(long) {}
    int read() { unsigned char byte; return line_read(&byte) ? -1 : byte; }
    size_t write(const uint8_t *bytes, size_t count) { return ::write(1, bytes, count); }
} Serial;
unsigned long micros() { return 0; }
extern "C" void yield() {}
void setup(), loop();
int main() { for (setup();;) loop(); }
"""

ZEPHYR_H = """
#define DEVICE_DT_GET(node) 0
struct device;
#define device_is_ready(device) (!(device))
#define uart_poll_in(device, byte) line_read(byte)
#define uart_poll_out(device, byte) (void)!write(1, (unsigned char[]){byte}, 1)
#define k_cycle_get_32() 0
#define sys_clock_hw_cycles_per_sec() 64000000
#define k_yield()
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_small_cnn(tmp_path_factory.mktemp("model") / "cnn.tflite")


@pytest.fixture(scope="module")
def answer(model):
    (run,) = run_reference(model.read_bytes(), [[np.zeros((1, 6, 6, 2), np.int8)]])
    assert run.outputs[0].argmax() > 0, "an example that does nothing would print 0"
    return f"class {run.outputs[0].argmax()}\n"


def generate(model, folder, kind, name="gestures", *more):
    words = ["generate", str(model), "-o", str(folder), "--package", kind, "--name", name, *more]
    return CliRunner().invoke(main, words)


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cmake(source, *options):
    run("cmake", "-S", ".", "-B", "build", "-DCMAKE_C_FLAGS=-Wall -Wextra -pedantic -Werror", *options, cwd=source)
    run("cmake", "--build", "build", cwd=source)


@needs_cmake
def test_cmake_builds_the_example(model, answer, tmp_path):
    assert generate(model, tmp_path, "CMake").exit_code == 0
    cmake(tmp_path)
    assert run("build/gestures_example", cwd=tmp_path) == answer


@needs_cmake
@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")
def test_cmake_cross_builds_two_models_into_a_users_project(model, tmp_path):
    lines = ["cmake_minimum_required(VERSION 3.16)", "project(mine C)", "add_executable(mine a/examples/run/main.c)"]
    for name in "ab":
        generate(model, tmp_path / name, "cmake", name)
        lines += [f"add_subdirectory({name})", f"target_link_libraries(mine PRIVATE nnbake::{name})"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    flags = "-DCMAKE_C_FLAGS=-mcpu=cortex-m4 --specs=nosys.specs"
    cmake(tmp_path, "-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_C_COMPILER=arm-none-eabi-gcc", flags)
    assert "smla" in run("arm-none-eabi-objdump", "-d", "--disassemble-all", "build/b/libnnbake_b.a", cwd=tmp_path)


@pytest.mark.skipif(not shutil.which("c++"), reason="needs c++")
def test_the_arduino_sketch_runs_on_a_stand_in_for_its_core(model, answer, tmp_path):
    generate(model, tmp_path, "arduino")
    properties = dict(line.split("=", 1) for line in (tmp_path / "library.properties").read_text().splitlines())
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph", "category", "url"} <= set(properties)
    assert (tmp_path / "src" / properties["includes"]).is_file()
    (tmp_path / "sketch.cpp").write_text(ARDUINO_STAND_IN)
    run("cc", "-c", "src/gestures.c", cwd=tmp_path)
    run("c++", "-Wall", "-Werror", "-Isrc", "sketch.cpp", "gestures.o", "-o", "sketch", cwd=tmp_path)
    assert run("./sketch", cwd=tmp_path) == answer


@needs_cmake
def test_the_zephyr_sample_runs_on_a_stand_in_for_its_build_system(model, answer, tmp_path):
    generate(model, tmp_path / "module", "zephyr")
    assert "config NNBAKE_GESTURES\n" in (tmp_path / "module" / "zephyr" / "Kconfig").read_text()
    (tmp_path / "ZephyrConfig.cmake").write_text(ZEPHYR_STAND_IN)
    sample = tmp_path / "module" / "samples" / "run"
    cmake(sample, f"-DZephyr_DIR={tmp_path}")
    assert run("build/app", cwd=sample) == answer


@needs_cmake
def test_cmake_builds_the_runner_on_a_pseudo_terminal(model, tmp_path):
    generate(model, tmp_path, "cmake", "gestures", "--runner")
    cmake(tmp_path)
    with subprocess.Popen([tmp_path / "build/gestures_runner"], stdout=subprocess.PIPE, text=True) as runner:
        try:
            port = runner.stdout.readline().split()[-1]
            assert [validate(model, port=port, runs=1).exact for _ in range(2)] == [True, True]
        finally:
            runner.kill()


@pytest.mark.skipif(not shutil.which("c++"), reason="needs c++")
def test_the_runners_sketch_serves_on_a_stand_in_for_its_core_and_platformio_gets_the_same(model, tmp_path):
    for kind in ("arduino", "platformio"):
        generate(model, tmp_path / kind, kind, "gestures", "--runner")
    sketch, project = tmp_path / "arduino/examples/Runner/Runner.ino", tmp_path / "platformio/examples/runner"
    assert (project / "src/main.cpp").read_text() == sketch.read_text()
    assert "lib_deps = symlink://../..\n" in (project / "platformio.ini").read_text()
    (tmp_path / "Arduino.h").write_text(LINE + ARDUINO_H)
    run("cc", "-c", *(tmp_path / "arduino/src").glob("*.c"), cwd=tmp_path)
    objects = tmp_path.glob("*.o")
    run("c++", "-Wall", "-Werror", "-I.", "-Iarduino/src", *objects, "-xc++", sketch, "-o", "sketch", cwd=tmp_path)
    with on_a_port(tmp_path / "sketch") as port:
        result = validate(model, port=port, runs=1)
    assert (result.exact, result.setting.counts, result.setting.clock_hz) == (True, "microseconds", 64_000_000)


@needs_cmake
def test_the_runners_zephyr_sample_serves_on_a_stand_in(model, tmp_path):
    generate(model, tmp_path / "module", "zephyr", "gestures", "--runner")
    headers = {"zephyr/kernel.h": LINE + ZEPHYR_H, "zephyr/device.h": "", "zephyr/drivers/uart.h": ""}
    write_files(tmp_path, {"ZephyrConfig.cmake": ZEPHYR_STAND_IN, **headers})
    cmake(tmp_path / "module/samples/runner", f"-DZephyr_DIR={tmp_path}")
    with on_a_port(tmp_path / "module/samples/runner/build/app") as port:
        result = validate(model, port=port, runs=1)
    assert (result.exact, result.setting.counts) == (True, "cycles")


def test_every_layout_is_offered():
    assert f"[{'|'.join(LAYOUTS)}]" in CliRunner().invoke(main, ["generate", "--help"]).output


def test_a_users_own_file_is_never_overwritten(model, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("project(mine)")
    result = generate(model, tmp_path, "cmake")
    assert result.exit_code == 2
    assert "did not write, or that were edited since: CMakeLists.txt" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"CMakeLists.txt": "project(mine)"}


def test_writing_again_keeps_edits_and_clears_only_its_own_leftovers(tmp_path):
    write_package(tmp_path, {"net.c": "1\n", "main.c": "example", "old.c": "old", "adopted.c": "old"})
    for name, content in {"net.c": b"1\r\n", "main.c": b"edited", "adopted.c": b"edited"}.items():
        (tmp_path / name).write_bytes(content)
    write_package(tmp_path, {"net.c": "2\n", "main.c": "example"})
    contents = {"net.c": "2\n", "main.c": "edited", "adopted.c": "edited"}
    assert {path.name: path.read_text() for path in tmp_path.glob("*.c")} == contents
    with pytest.raises(BadInput, match=r"main\.c"):
        write_package(tmp_path, {"net.c": "3\n", "main.c": "another example"})
    assert {path.name: path.read_text() for path in tmp_path.glob("*.c")} == contents
