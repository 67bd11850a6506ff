"""llvm-mca's static estimate for the Cortex-M7, which is independent of nnbake's timing model."""

import re
import shutil
import subprocess

import pytest


def m7_cycles_a_mac(source, macs_each=2):
    """For the innermost loop with the most SMLADs in this C, its branch included. In a chain, each does 8/3 MACs."""
    if not shutil.which("llvm-mca"):
        pytest.skip("needs llvm-mca")
    text = "\n".join(re.findall(r'^    " *(.*)\\n"', source, re.MULTILINE))
    loops = re.finditer(r"^(\d+):(?=(\n(?:(?!b\w*(?:\.w)? \d+b).*\n)*b\w*(?:\.w)? \1b)$)", text, re.MULTILINE)
    loop = max((f"{match[1]}:{match[2]}\n" for match in loops), key=lambda loop: loop.count("smlad"))
    command = ["llvm-mca", "-mtriple=thumbv7em", "-mcpu=cortex-m7", "-iterations=100"]
    report = subprocess.run(command, input=loop, capture_output=True, text=True, check=True).stdout
    return int(re.search(r"Total Cycles: +(\d+)", report)[1]) / (100 * macs_each * len(re.findall("sm[lu]ad", loop)))
