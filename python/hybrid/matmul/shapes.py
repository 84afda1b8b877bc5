"""The shapes that a product takes and gives, which the gold and the ports share."""

from hybrid.operands import Array


def product_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of ``a @ b`` for operands of these shapes."""
    if len(a) not in (1, 2) or len(b) not in (1, 2):
        raise ValueError(f"a has shape {a} and b has shape {b}. Each must be one matrix or one vector.")
    if a[-1] != b[0]:
        raise ValueError(
            f"a has shape {a} and b has shape {b}, so they cannot be multiplied: "
            f"a's last extent, {a[-1]}, must equal b's first, {b[0]}."
        )
    return a[:-1] + b[1:]


def as_matrices(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
    """Views of ``c = a @ b`` in which a vector on the left is a row, and on the right a column."""
    if b.ndim == 1:
        b, c = b[:, None], c[..., None]
    if a.ndim == 1:
        a, c = a[None], c[None]
    return a, b, c
