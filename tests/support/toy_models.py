"""Hand-written C behind a model's interface, for testing the runner and the link apart from the compiler."""

from nnbake.apps.runner import runner_app
from nnbake.compiler.result import Compiled
from nnbake.ir import Quantization, Tensor
from nnbake.runner import Description

HEADER = """
void NAME_reset(void *arena);
void *NAME_input(void *arena, int index);
const void *NAME_output(void *arena, int index);
void NAME_run(void *arena);
void NAME_run_observed(void *arena, void (*observe)(void *, unsigned, unsigned, const void *, unsigned), void *context);
"""

SOURCE = """
#include <stdint.h>
#include <string.h>
#include "NAME.h"

#define in ((uint8_t *)arena)
#define out (in + SIZE)
#define EACH for (unsigned i = 0; i < SIZE; i++)

void NAME_reset(void *arena) { memset(out, 0, SIZE); }
void *NAME_input(void *arena, int index) { return in + index; }
const void *NAME_output(void *arena, int index) { return out + index; }
void NAME_run(void *arena) { BODY }

void NAME_run_observed(void *arena, void (*observe)(void *, unsigned, unsigned, const void *, unsigned), void *context)
{
    NAME_run(arena);
    observe(context, 0, 0, out, SIZE);
}
"""

INVERT = "EACH out[i] = ~in[i];"
ACCUMULATE = "EACH out[i] += in[i];"  # stateful: a run too many or too few shows in every later output


def toy_app(*, arena=None, **toys):
    """A runner with a model for each `name=(body, size)`. The body reads in[] and writes out[], both uint8."""
    models, descriptions = [], []
    for name, (body, size) in toys.items():
        ends = [Tensor(name, (1, size), "uint8", Quantization.of(0.5, 10))]
        source = SOURCE.replace("BODY", body).replace("SIZE", str(size))
        files = {f"{name}.h": HEADER.replace("NAME", name), f"{name}.c": source.replace("NAME", name)}
        stateful = body == ACCUMULATE
        models.append(Compiled(name, files, b"", ends, ends, arena or 2 * size, 4, 0, stateful, False, [], [], []))
        descriptions.append(Description(name, "", ends, ends, [], stateful, ["TOY"]))
    return runner_app(models, descriptions)
