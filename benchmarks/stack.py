"""Prove NAME_STACK_SIZE from the call graphs of linked programs, for every compiler, core and level that it covers.

    python benchmarks/stack.py                      the models of the cycle budget, which reach every kernel
    python benchmarks/stack.py --model net.tflite --core cortex-m0

It prints the deepest path of each build, and exits with 1 if one is over the bound. Each build takes some seconds.
"""

import sys
from itertools import product
from pathlib import Path

import click

from budget.cases import Case, kernel_cases
from budget.stack_builds import COMPILERS, CORES, LEVELS, Build


@click.command(help=__doc__)
@click.option("--model", "models", multiple=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--core", "cores", multiple=True, default=CORES, type=click.Choice(CORES))
@click.option("--compiler", "compilers", multiple=True, default=COMPILERS, type=click.Choice(COMPILERS))
@click.option("--flags", "flag_sets", multiple=True, default=LEVELS, help="As --flags='-O2 -ffixed-r9'.")
def main(models: list[Path], cores: list[str], compilers: list[str], flag_sets: list[str]) -> None:
    holds = True
    for core in cores:
        cases = [Case(path.stem, path, core) for path in models] or kernel_cases(core)
        sources = {case.model_name: case.compile().files for case in cases}
        for compiler, flags in product(compilers, flag_sets):
            if core == "riscv32" and compiler != "zig":
                continue
            build = Build(compiler, core, flags)
            proofs = {name: build.prove(files) for name, files in sources.items()}
            name = min(proofs, key=lambda name: proofs[name].spare)
            holds &= proofs[name].spare >= 0
            click.echo(f"{build}: {name} {proofs[name]}")
    sys.exit(not holds)


if __name__ == "__main__":
    main()
