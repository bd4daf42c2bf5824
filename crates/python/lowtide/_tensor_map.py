"""Tensor maps as arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True, eq=False)
class TensorMap:
    """What NVIDIA's TMA copies through. Every sequence starts with the outermost dimension.

    `tensor` is a NumPy array, which gives the element type and the shape, or an address in another argument.
    One copy moves a box of `box_shape`. `element` is a type as PTX names it, such as "bf16", and `shape` and
    `strides` count such elements. `swizzle` and `swizzle_atom` are in bytes. `im2col` has the lower and the
    upper corner.
    """

    tensor: object
    box_shape: Sequence[int]
    _: KW_ONLY
    element: str | None = None
    shape: Sequence[int] | None = None
    strides: Sequence[int] | None = None
    element_strides: Sequence[int] | None = None
    swizzle: int = 0
    swizzle_atom: int = 16
    nan_fill: bool = False
    im2col: tuple[Sequence[int], Sequence[int]] | None = None


# PTX's names for the element types, by its numbers for them, and their bits.
ELEMENTS = [
    *[("u8", 8), ("u16", 16), ("u32", 32), ("s32", 32), ("u64", 64), ("s64", 64), ("f16", 16), ("f32", 32)],
    *[("f32.ftz", 32), ("f64", 64), ("bf16", 16), ("tf32", 32), ("tf32.ftz", 32)],
    *[("b4x16", 4), ("b4x16_p64", 4), ("b6x16_p32", 6)],
]
# The bytes of each swizzle, by its number.
SWIZZLES = (0, 32, 64, 128)
