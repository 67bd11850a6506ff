"""What the firmware needs of a board beyond a valid file. Planning and generating C need none of it."""

from nnbake.boards.board import Board
from nnbake.boards.chips import no_drivers_for
from nnbake.common.errors import BadInput


def require_drivers(board: Board) -> None:
    """Refuse a board on which nnbake's own firmware could not start, or could not be heard."""
    chip, uart = board.silicon, board.uart

    def refusal(problem: str) -> BadInput:
        return BadInput(f"{board.path}: {problem}")

    if not chip.die:
        raise refusal(no_drivers_for(board.chip))
    if board.device_id != chip.device_id:
        raise refusal(
            f"device_id: the {board.chip} has {chip.device_id:#05x}, not {board.device_id:#05x}. "
            "Correct the chip, or leave device_id out"
        )
    if uart.peripheral not in chip.uarts:
        raise refusal(
            f"uart.peripheral: the {board.chip} has no {uart.peripheral}; choose from {', '.join(chip.uarts)}"
        )
    functions = {way: chip.function(f"{uart.peripheral}_{way.upper()}", getattr(uart, way)) for way in ("tx", "rx")}
    for way, function in functions.items():
        if function is None:
            raise refusal(f"uart.{way}: not {getattr(uart, way)}. On the {board.chip}, {chip.pins_of(uart.peripheral)}")
    if uart.af not in functions.values():
        raise refusal(
            f"uart.af: {uart.peripheral} is function {functions['tx']} of {uart.tx}, not {uart.af}. Leave af out"
        )


def wiring_problem(board: Board, role: str) -> str | None:
    """Say so if a sensor is on a pin that the chip lacks, or that its bus cannot use."""
    chip, sensor = board.silicon, board.sensors[role]
    for line, pin in (("SCL", sensor.scl), ("SDA", sensor.sda)):
        if pin not in chip.pins:
            return f"the {role} is on {pin}, which the {board.chip} does not have"
        if sensor.bus != "GPIO" and chip.function(f"{sensor.bus}_{line}", pin) is None:
            return f"the {role} is on {pin}, which cannot be {line} of {sensor.bus}; the bus GPIO works on any pins"
    return None
