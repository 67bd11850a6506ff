"""scons [flash|validate|bench] board=NAME|core=NAME [model=FILE,...] [ram=SIZE] [port=PORT]. `scons -h` says more."""

from pathlib import Path

from SCons.Script import COMMAND_LINE_TARGETS, BoolVariable, DefaultEnvironment, EnumVariable, Exit, Help, Variables

import nnbake.scons
from nnbake.common.targets import CORES

variables = Variables()
variables.AddVariables(
    ("board", "one of `nnbake boards`, or a board file (default: cloudjam, unless a core or a real port is given)", ""),
    ("core", f"with no board, generate C for this core and run it bare: {', '.join(CORES)}", ""),
    ("ram", "take the fastest plan within this RAM, stack included, as 20000 or 20k", ""),
    ("flash", "keep each model within this flash, as 100k; the word with no = is the target", ""),
    ("model", "model files, with commas between them (default: those that ship for the application)", ""),
    ("app", "the firmware: runner, activity or cage", "runner"),
    ("port", "virtual, auto or a serial device (default: auto to flash, otherwise virtual)", ""),
    ("baud", "the rate of your own firmware, which a real port with no board leads to (default: 115200)", 0, None, int),
    BoolVariable("runner", "add the runner to the C that is generated for a core", False),
    EnumVariable("optimize", "what to favour", "speed", ("speed", "ram", "flash")),
    EnumVariable("state", "whether recurrent state lasts between runs", "auto", ("auto", "keep", "reset")),
    ("hop", "feed the model a row at a time, for a result after every so many rows", ""),
    BoolVariable("channels_last", "give an ONNX model's images their channels last", False),
)
env = DefaultEnvironment(tools=[nnbake.scons.generate], variables=variables)
Help(f"Targets: the firmware, or for a core the C (default), flash, validate, bench\n{variables.GenerateHelpText(env)}")
if unknown := variables.UnknownVariables():
    print(f"scons: unknown option {', '.join(unknown)}; `scons -h` lists the options")
    Exit(2)

options = {
    name: env[name] for name in ("core", "ram", "flash", "optimize", "state", "hop", "channels_last") if env[name]
}
app, port, targets = env["app"], env["port"], set(COMMAND_LINE_TARGETS)
own_firmware = port not in ("", "virtual") and targets & {"validate", "bench"} and "flash" not in targets
board = env["board"] or (None if env["core"] or env["runner"] or own_firmware else "cloudjam")
given = [path for path in env["model"].split(",") if path]
models = given or ["models/har_tiny.tflite", "models/ucagenet.tflite"]

if board and env["runner"]:
    print("scons: runner=1 is for the C of a core; a board's firmware has the runner already")
    Exit(2)
elif board:
    elf = f"build/{Path(board).stem}/{app}.elf"
    firmware = env.NnbakeFirmware(elf, models if app == "runner" else given, board, app, **options)
    env.Default(firmware)
    env.NnbakeFlash("flash", firmware, port or "auto")
elif "flash" in targets or app != "runner":
    print("scons: a firmware needs board=, as a core alone has no drivers")
    Exit(2)
else:
    for model in models:
        folder = f"build/{env['core'] or 'cortex-m4'}/{Path(model).stem}"
        env.Default(env.NnbakeC(folder, model, runner=env["runner"], **options))
env.NnbakeValidate("validate", models, board, port or "virtual", baud=env["baud"], **options)
env.NnbakeBench("bench", models, board, port or "virtual", baud=env["baud"], **options)
