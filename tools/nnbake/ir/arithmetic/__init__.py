"""The integer arithmetic of LiteRT's reference kernels, which defines what each operator must compute."""


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def round_up(count: int, unit: int) -> int:
    return ceil_div(count, unit) * unit
