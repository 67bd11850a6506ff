"""Every way in which this back end can run a depthwise convolution."""

from nnbake.backends.dsp.depthwise_planes import Planes
from nnbake.backends.dsp.depthwise_sliding import sliding_methods
from nnbake.backends.kernel import Kernel, Rows, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import cheapest_form
from nnbake.ir.problems import Depthwise


def depthwise(problem: Depthwise, machine: Machine) -> Kernel:
    form = cheapest_form(problem.rescale)
    planes, sliding = Planes(problem, machine, form), sliding_methods(problem, machine, form)

    def variants(band: int) -> list[Variant]:
        return [*planes.variants(band), *(method.variant(band) for method in sliding)]

    return Kernel(problem, variants, Rows.sliding(problem.y, problem.batches))
