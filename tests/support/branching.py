"""Synthetic branching graphs of every kind of operator."""

from synthetic import between, pick


def partner(b, x, made):
    """An earlier tensor of the same shape, or a new one that broadcasts to it."""
    alike = [tensor for tensor in made if tensor.shape == x.shape]
    return pick(b, *alike, *alike, b.random_constant(x.shape[-1:], x), b.mean(x, keep_dims=True))


def arithmetic(b, x, made):
    return b.arithmetic(pick(b, "ADD", "ADD", "SUB", "MUL"), x, partner(b, x, made), pick(b, "none", "relu"))


def activation(b, x, made):
    return pick(b, b.tanh, b.logistic, b.softmax, b.quantize, lambda x: b.op("RELU6", x))(x)


def layer(b, x, made):
    kernel = pick(b, 1, 3, (1, 3))
    return pick(
        b,
        lambda: b.conv(x, pick(b, x.shape[3], 4, 7), kernel, pick(b, 1, 1, 2), dead=pick(b, 0, 0.6)),
        lambda: b.depthwise(x, kernel),
        lambda: b.pool(x, pick(b, "max", "average"), 2, pick(b, 1, 2), "same"),
        lambda: b.dense(x, pick(b, x.shape[3], 6), keep_dims=True),
    )()


def part(b, x, made):
    axis = pick(b, 1, 1, 2, 3)
    return pick(b, *b.split(x, [between(b, 1, x.shape[axis] - 1), -1], axis)) if x.shape[axis] > 1 else b.tanh(x)


def join(b, x, made):
    axis = pick(b, 1, 1, 3)
    others = [t for t in made if t.shape[:axis] + t.shape[axis + 1 :] == x.shape[:axis] + x.shape[axis + 1 :]]
    return b.concatenate([pick(b, *others), x, *[pick(b, *others)] * pick(b, 0, 1)], axis)


def rearrangement(b, x, made):
    _, height, width, depth = x.shape
    return pick(
        b,
        lambda: b.reshape(
            x, pick(b, (1, width, height, depth), (1, height * width, 1, depth), (1, height, depth, width))
        ),
        lambda: b.op("TRANSPOSE", x, b.constant([0, *b.rng.permutation(3) + 1])),
        lambda: b.op("REVERSE_V2", x, b.constant([between(b, 1, 3)])),
        lambda: b.pad(x, [(0, 0), (between(b, 0, 2), 1), (1, between(b, 0, 1)), (0, 0)]),
    )()


def random_graph(b, _):
    dtype = pick(b, "int8", "int8", "int8", "int16")
    shape = (1, between(b, 2, 14), between(b, 1, 7), pick(b, 1, 3, 4, 8))
    made = [b.input(shape, dtype) for _ in range(between(b, 1, 2))]
    for _ in range(between(b, 4, 10)):
        x = pick(b, made[-1], made[-1], pick(b, *made))
        y = pick(b, arithmetic, activation, layer, layer, part, join, rearrangement)(b, x, made)
        made += [y] * (y.dtype == dtype and y.size < 3000)
    return list(dict.fromkeys([made[-1], pick(b, made[-1], *made)]))
