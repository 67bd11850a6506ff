"""scons [flash|validate|bench] board=NAME|core=NAME [model=FILE,...] [ram=SIZE] [port=PORT]. `scons -h` says more."""

from pathlib import Path

from SCons.Script import COMMAND_LINE_TARGETS, BoolVariable, DefaultEnvironment, EnumVariable, Exit, Help, Variables

import nnbake.scons
from nnbake.common.targets import CORES

variables = Variables()
variables.AddVariables(
    ("board", "one of `nnbake boards`, or a board file (default: cloudjam, unless a core is given)", ""),
    ("core", f"with no board, generate C for this core and run it bare: {', '.join(CORES)}", ""),
    ("ram", "take the fastest plan within this RAM, stack included, as 20000 or 20k", ""),
    ("flash", "keep each model within this flash, as 100k; the word with no = is the target", ""),
    ("model", "model files, with commas between them (default: those that ship for the application)", ""),
    ("app", "the firmware: runner, activity or cage", "runner"),
    ("port", "virtual, auto or a serial device (default: auto to flash, otherwise virtual)", ""),
    EnumVariable("optimize", "what to favour", "speed", ("speed", "ram", "flash")),
    EnumVariable("state", "whether recurrent state lasts between runs", "auto", ("auto", "keep", "reset")),
    BoolVariable("channels_last", "give an ONNX model's images their channels last", False),
)
env = DefaultEnvironment(tools=[nnbake.scons.generate], variables=variables)
Help(f"Targets: the firmware, or for a core the C (default), flash, validate, bench\n{variables.GenerateHelpText(env)}")
if unknown := variables.UnknownVariables():
    print(f"scons: unknown option {', '.join(unknown)}; `scons -h` lists the options")
    Exit(2)

options = {name: env[name] for name in ("core", "ram", "flash", "optimize", "state", "channels_last") if env[name]}
board, app, port = env["board"] or (None if env["core"] else "cloudjam"), env["app"], env["port"]
given = [path for path in env["model"].split(",") if path]
models = given or ["models/har_tiny.tflite", "models/ucagenet.tflite"]

if board:
    elf = f"build/{Path(board).stem}/{app}.elf"
    firmware = env.NnbakeFirmware(elf, models if app == "runner" else given, board, app, **options)
    env.Default(firmware)
    env.NnbakeFlash("flash", firmware, port or "auto")
elif "flash" in COMMAND_LINE_TARGETS or app != "runner":
    print("scons: a firmware needs board=, as a core alone has no drivers")
    Exit(2)
else:
    for model in models:
        env.Default(env.NnbakeC(f"build/{env['core']}/{Path(model).stem}", model, **options))
env.NnbakeValidate("validate", models, board, port or "virtual", **options)
env.NnbakeBench("bench", models, board, port or "virtual", **options)
