"""The shapes that a sum takes, which the gold and the port share."""

from hybrid.dense_operands import Shape


def sum_shape(a: Shape, b: Shape) -> Shape:
    if a != b:
        raise ValueError(
            f"a has shape {a} and b has shape {b}, so they cannot be added. "
            "Pass arrays of the same shape: broadcast_to can stretch one."
        )
    return a
