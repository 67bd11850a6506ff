"""Old models in which activations and weights are all uint8, each with a zero point."""

from itertools import product

from nnbake.compiler import Options
from nnbake.ir import Quantization
from support.harness import check
from support.sweeps import side_by_side, sweep
from synthetic import Builder, between, pick


def image(b, depth):
    return b.input((1, between(b, 3, 8), between(b, 3, 8), depth), "uint8")


def test_weighted_layers():
    def build(b, depth):
        activation = {"activation": pick(b, "none", "relu6")}
        window = {"kernel": pick(b, 1, 3, 3, (2, 5)), "stride": pick(b, 1, 2)}
        return [
            b.conv(image(b, depth), pick(b, 2, 4, 9), **window, **activation),
            b.depthwise(image(b, depth), multiplier=pick(b, 1, 2), **window, **activation),
            b.dense(image(b, depth), pick(b, 1, 6, 12), **activation),
        ]

    check(side_by_side((1, 3, 4, 8, 19, 6, 16, 5), build, group=2))


def test_weights_whose_zero_point_is_at_an_end():
    def build(b, zero_point):
        outputs = [b.conv(image(b, 4), 4), b.dense(b.input((1, 50), "uint8"), 5), b.transpose_conv(image(b, 2), 3, 2)]
        for op in b.ops[-3:]:
            op.inputs[1].quantization = Quantization.of(op.inputs[1].scale, zero_point)
            op.outputs[0].quantization = Quantization.of(30 * op.outputs[0].scale, 128)
        return outputs

    check(side_by_side((0, 128, 255), build))


def test_pools_and_resizing():
    def pools(b, case):
        kind, (size, padding) = case
        return b.pool(b.input((1, 13, 12, pick(b, 3, 4, 18)), "uint8"), kind, size, pick(b, 1, 2), padding)

    def resized(b, case):
        size, option = case
        return b.op("RESIZE_BILINEAR", b.input((1, 5, 5, 9), "uint8"), b.constant(size), **dict.fromkeys(option, True))

    windows = [
        (2, "valid"),
        (3, "valid"),
        ((1, 7), "valid"),
        ((2, 4), "valid"),
        (3, "same"),
        (11, "valid"),
        (12, "valid"),
    ]
    sizes = product(([10, 20], [9, 17], [30, 14]), ((), ("align_corners",), ("half_pixel_centers",)))
    check(side_by_side(product(("max", "average"), windows), pools, group=14) + side_by_side(sizes, resized, group=9))


def mobile_network(b, _):
    x = b.conv(b.input((1, 16, 16, 3), "uint8"), 8, stride=2, activation="relu6")
    x = b.add(x, b.conv(b.depthwise(b.conv(x, 24, 1, activation="relu6", dead=0.3), activation="relu6"), 8, 1))
    branch = b.conv(b.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), 4, padding="valid")
    x = b.op(
        "CONCATENATION", x, branch, b.logistic(x), axis=3, quantization=pick(b, x.quantization, b.fit([-6, 6], "uint8"))
    )
    scores = b.reshape(b.conv(b.pool(x, "average", 8), 5, 1), (1, 5))
    return [b.softmax(scores), b.dense(b.mean(x), 3)]


def test_networks():
    check(sweep(range(2), mobile_network))


def test_weights_can_take_a_byte_each_in_flash():
    b = Builder(0)
    b.dense(b.conv(b.input((1, 3, 3, 11), "uint8"), 96, 3), 8)
    weights = [op.inputs[1] for op in b.ops]
    for tensor in weights:
        tensor.quantization = Quantization.of(tensor.scale, 120)
    assert check(b.graph(), Options(optimize="flash")).flash < 1.5 * sum(tensor.size for tensor in weights)


def test_a_published_model(shared):
    check(shared / "models/other/micro_speech_uint8.tflite")
