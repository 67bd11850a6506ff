"""Compile models, run their C, and require every layer and output to equal the reference interpreter's.

    check(graph)                                    on the host, and on QEMU from GCC and Clang
    check([graph, path, (graph, Options(optimize="ram"))], platforms=[HOST])

Of the models that have no options, every third is compiled for the Cortex-M7.
The host also runs each model as the portable back end compiles it.
With `Options.hop`, the runs are successive windows of one stream, which is pushed row by row.
Pass many models at once: they share one program. A failure keeps the folder that it names.
"""

import shutil
import struct
import subprocess
import tempfile
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

from nnbake import reference
from nnbake.common.files import write_files
from nnbake.compiler import Options, Target, compile_model
from nnbake.compiler.result import Compiled
from nnbake.ir import Graph
from nnbake.reference.samples import sliding_windows
from nnbake.tflite import read_model, write_model
from support.platforms import DRIVER, DSP, HOST, STRICT_CLANG, WARNINGS

STOP, OPEN, CLOSE, RESET, WRITE_INPUT, RUN, RUN_OBSERVED, READ_OUTPUT, PUSH, PUSH_OBSERVED, END_OF_HOP = range(11)
OUTPUT_RECORD, END_OF_RUN = -1, -2
PASSES = ((RUN_OBSERVED, 0x5A), (RUN, 0xA5))  # each with the byte that first fills its arena


@dataclass
class Case:
    compiled: Compiled
    options: Options
    inputs: list  # for each run; the state is reset before the last
    expected: list


def check(models, options=None, *, platforms=(HOST, DSP, STRICT_CLANG), runs=6, seed=0, inputs=None):
    """Each model is a Graph, bytes or a Path, alone or paired with its own Options. Returns what was compiled.

    `inputs` replaces the sample inputs: one list of arrays for each run.
    """
    for platform in platforms:
        platform.require()
    listed = models if isinstance(models, list) else [models]
    pairs = [
        model if isinstance(model, tuple) else (model, options or Options(target=Target(core)))
        for model, core in zip(listed, cycle(("cortex-m4", "cortex-m4", "cortex-m7")))
    ]
    cases = _check_together(pairs, platforms, runs, seed, inputs)
    if HOST in platforms:
        _check_together(
            [(model, replace(own, target=Target("generic"))) for model, own in pairs], [HOST], runs, seed, inputs
        )
    return [case.compiled for case in cases] if isinstance(models, list) else cases[0].compiled


def outputs_on(platform, graph, inputs=None):
    """The bytes of each output in each run, compared with nothing. State is reset before the last run."""
    platform.require()
    compiled = compile_model(write_model(graph))
    case = Case(compiled, Options(), inputs or reference.sample_inputs(graph, 3), [])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_program(folder, [case])
        _build(folder, [case], platform)
        done = _execute(next(iter(platform.run_commands().values())), folder)
        assert done.returncode == 0, done.stderr[:3000]
        return _read_pass(case, _records((folder / "records").read_bytes()))[1]


def _check_together(pairs, platforms, runs, seed, inputs):
    cases = [
        _case(model, replace(own, name=f"net{number}"), runs, seed + number, inputs)
        for number, (model, own) in enumerate(pairs)
    ]
    folder = Path(tempfile.mkdtemp(prefix="nnbake-check-"))
    _write_program(folder, cases)
    for platform in platforms:
        _build(folder, cases, platform)
        for machine, command in platform.run_commands().items():
            _run(folder, cases, f"{machine} from {platform.compile.split()[0]}", command)
    shutil.rmtree(folder)
    return cases


def _case(model, options, runs, seed, inputs):
    compiled = compile_model(write_model(model) if isinstance(model, Graph) else model, options)
    inputs = inputs or reference.sample_inputs(read_model(compiled.model).graph, runs, seed)
    if stream := compiled.stream:
        inputs = [*sliding_windows(stream, inputs, runs - 1), inputs[-1]]
    return Case(compiled, options, inputs, _expected(compiled, inputs))


def _expected(compiled, inputs, reports=None):
    reset, tensors = compiled.clears_state or [len(inputs) - 1], reference.probed_tensors(compiled.steps)
    if reports:
        return reference.run_from_reports(compiled.model, compiled.steps, inputs, reports, reset=reset, tensors=tensors)
    return reference.run_reference(compiled.model, inputs, reset=reset, tensors=tensors)


def _write_program(folder, cases):
    shutil.copytree(DRIVER, folder, dirs_exist_ok=True)
    includes, rows = "", ""
    for case in cases:
        name = case.compiled.name
        write_files(folder, {**case.compiled.files, f"{name}.tflite": case.compiled.model})
        includes += f'#include "{name}.h"\n'
        own = ("push", "push_observed") if case.compiled.stream else ("input", "run", "run_observed")
        functions = ", ".join(f".{function} = {name}_{function}" for function in ("reset", "output", *own))
        sizes = f".arena_size = {name.upper()}_ARENA_SIZE, .arena_alignment = {name.upper()}_ARENA_ALIGNMENT"
        rows += f"    {{{functions}, {sizes}}},\n"
    table = f'#include "driver.h"\n{includes}\nconst model models[] = {{\n{rows}}};\n'
    script = b"".join(part for number, case in enumerate(cases) for part in _script(number, case)) + _command(STOP)
    write_files(folder, {"models.c": table, "script": script})


def _command(action, first=0, second=0):
    return struct.pack("<3I", action, first, second)


def _script(number, case):
    for run, poison in PASSES:
        yield _command(OPEN, number, poison)
        for position, values in enumerate(case.inputs):
            if is_first := position in (0, len(case.inputs) - 1):
                yield _command(RESET)
            if case.compiled.stream:
                yield from _pushes(case.compiled.stream, values[0], is_first, run == RUN_OBSERVED)
            else:
                writes = [_command(WRITE_INPUT, n, value.nbytes) + value.tobytes() for n, value in enumerate(values)]
                yield from (*writes, _command(run), *writes)  # writing the inputs again must leave the outputs alone
            yield from (_command(READ_OUTPUT, n, tensor.nbytes) for n, tensor in enumerate(case.compiled.outputs))
        yield _command(CLOSE)


def _pushes(stream, window, is_first, observed):
    """The program stops if any push but the last says that outputs are ready, or if the last does not."""
    rows = [row.tobytes() for row in window.reshape(stream.rows, -1)]
    rows = rows if is_first else rows[:1] * stream.skipped + rows[-stream.fresh :]
    for left, row in zip(reversed(range(len(rows))), rows, strict=True):
        yield _command(PUSH_OBSERVED if observed and left < stream.fresh else PUSH, len(row), left == 0) + row
    yield _command(END_OF_HOP)


def _execute(command, folder):
    return subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, timeout=600)


def _build(folder, cases, platform):
    names = ["driver", "models", Path(platform.glue).stem, *(case.compiled.name for case in cases)]
    sources, objects = (" ".join(name + suffix for name in names) for suffix in (".c", ".o"))
    for command in (
        f"{platform.compile} {WARNINGS} -DNNBAKE_OBSERVE -c {sources}",
        f"{platform.link} {objects} -o program",
    ):
        done = _execute(command, folder)
        assert done.returncode == 0, f"{command[:200]} failed in {folder}:\n{done.stderr[:3000]}"


def _records(data):
    position = 0
    while position + 12 <= len(data):
        step, offset, size = struct.unpack_from("<iII", data, position)
        position += 12 + size
        if position <= len(data):
            yield step, offset, data[position - size : position]


def _run(folder, cases, machine, command):
    done = _execute(command, folder)
    records = _records((folder / "records").read_bytes())
    for case in cases:
        labels = " ".join(step.label for step in case.compiled.steps)
        where = f"{folder}/{case.compiled.name}.c on {machine}, optimize={case.options.optimize} [{labels[:300]}]"
        try:
            _compare(case, records, where)
        except StopIteration:
            raise AssertionError(f"it stopped in or just before {where}\n{done.stderr[:3000]}") from None
    assert done.returncode == 0, f"it failed in {where}\n{done.stderr[:3000]}"


def _read_pass(case, records):
    """Each run's reports, and each run's outputs."""
    reports, outputs = [], []
    for _ in case.inputs:
        reports.append([])
        while (record := next(records))[0] != END_OF_RUN:
            reports[-1].append(record)
        outputs.append([next(records)[2] for _ in case.compiled.outputs])
    return reports, outputs


def _compare(case, records, where):
    compiled, comparison, expected = case.compiled, reference.Comparison(case.compiled.exact), case.expected
    for action, _ in PASSES:
        reports, outputs = _read_pass(case, records)
        if action == RUN_OBSERVED and not compiled.exact:
            expected = _expected(compiled, case.inputs, reports)
        for number, run in enumerate(expected):
            mismatch = action == RUN_OBSERVED and comparison.layers(compiled.steps, reports[number], run)
            mismatch = mismatch or comparison.outputs(outputs[number], run)
            assert not mismatch, f"run {number} of {where}: {mismatch}"
