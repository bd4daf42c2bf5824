#!/usr/bin/env python3
"""Derives the maths library's constants and polynomials, and writes src/maths/coefficients.rs. Needs mpmath.

Each polynomial is the shortest that meets its tolerance. It is found by least squares on Chebyshev nodes,
reweighted towards the least maximum error (Lawson's algorithm). Its coefficients are then rounded from the
lowest up, and those that remain are fitted again to make up for each rounding.
"""

import functools
import struct
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp

mp.dps = 110
Number = Any
SINGLE = 24
DOUBLE = 53
NODES = 240
REWEIGHTINGS = 12


@dataclass
class Fit:
    name: str
    doc: str
    # What it should be at a point, and the relative error in the result for each unit that it is off.
    target: Callable[[Number], tuple[Number, Number]]
    interval: tuple[Number, Number]
    # In units of 2 to the minus the precision.
    tolerance: float = 0.25
    precisions: tuple[int, ...] = (SINGLE, DOUBLE)


def rounded(value: Number, precision: int, direction: str = "n") -> Number:
    return mp.fadd(value, 0, prec=precision, rounding=direction)


def literal(value: Number, precision: int) -> str:
    if precision == DOUBLE:
        return repr(float(value))
    shorter = (float(f"{float(value):.{digits}e}") for digits in range(9))
    return repr(next(short for short in shorter if struct.pack("f", short) == struct.pack("f", float(value))))


def polynomial(fit: Fit, precision: int) -> tuple[list[Number], float]:
    low, high = map(mp.mpf, fit.interval)
    nodes = [
        (low + high + (high - low) * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES))) / 2 for i in range(NODES)
    ]
    values, weights = zip(*map(fit.target, nodes), strict=True)
    weights = tuple(abs(weight) * 2**precision for weight in weights)
    power = functools.cache(lambda k: [node**k for node in nodes])

    def solve(terms: int, emphasis: list[Number], fixed: list[Number]) -> list[Number]:
        scales = [share * weight**2 for share, weight in zip(emphasis, weights, strict=True)]
        scaled = [scale * value for scale, value in zip(scales, values, strict=True)]
        moments = [mp.fdot(scales, power(k)) for k in range(2 * terms - 1)]
        free = range(len(fixed), terms)
        right = [mp.fdot(scaled, power(i)) - mp.fdot(fixed, moments[i:]) for i in free]
        return fixed + list(mp.lu_solve([[moments[i + j] for j in free] for i in free], right))

    def errors(coefficients: list[Number]) -> list[Number]:
        points = zip(nodes, values, weights, strict=True)
        return [abs(mp.polyval(coefficients[::-1], node) - value) * weight for node, value, weight in points]

    for terms in range(2, 40):
        emphasis = [mp.one] * NODES
        for _ in range(REWEIGHTINGS):
            misses = errors(solve(terms, emphasis, []))
            # No polynomial of this length has a smaller maximum than this mean.
            if mp.fdot(emphasis, [miss**2 for miss in misses]) > fit.tolerance**2 * mp.fsum(emphasis):
                break
            emphasis = [share * miss for share, miss in zip(emphasis, misses, strict=True)]
        else:
            fixed: list[Number] = []
            while len(fixed) < terms:
                fixed.append(rounded(solve(terms, emphasis, fixed)[len(fixed)], precision))
            return fixed, float(max(errors(fixed)))
    raise ValueError(f"{fit.name} does not converge")


def odd(name: str, doc: str, function: Callable[[Number], Number], end: Number, **options: Any) -> Fit:
    """`function(x) = x + x^3 P(x^2)`"""

    def target(square: Number) -> tuple[Number, Number]:
        x = mp.sqrt(square)
        return (function(x) - x) / x**3, x**3 / function(x)

    return Fit(name, f"`{doc} = x + x³ P(x²)`", target, (0, mp.mpf(end) ** 2), **options)


def rest(
    whole: Callable[[Number], Number], lead: Callable[[Number], Number], factor: Callable[[Number], Number]
) -> Callable[[Number], tuple[Number, Number]]:
    """`whole(x) = lead(x) + factor(x) P(x)`"""

    def target(x: Number) -> tuple[Number, Number]:
        value = whole(x)
        return (value - lead(x)) / factor(x), factor(x) / value

    return target


def of_root(target: Callable[[Number], tuple[Number, Number]]) -> Callable[[Number], tuple[Number, Number]]:
    return lambda square: target(mp.sqrt(square))


def erf_exponent(x: Number) -> tuple[Number, Number]:
    return -mp.log(mp.erfc(x)) / x - 1, x * mp.erfc(x) / mp.erf(x)


def erfc_log2(x: Number) -> tuple[Number, Number]:
    return mp.log(mp.erfc(x), 2), mp.ln2 * mp.erfc(x) / mp.erf(x)


def erfcx(q: Number) -> tuple[Number, Number]:
    x = 3 * (1 + q) / (1 - q)
    value = (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)
    return value - 1, 1 / value


def inverse_erf(w: Number) -> Number:
    """`erfinv(x) / x`, where `w = -log(1 - x^2)`."""
    x = mp.sqrt(-mp.expm1(-w))
    log_of_complement = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_of_complement, mp.sqrt(w), tol=1e-80) / x


def stirling(z: Number) -> tuple[Number, Number]:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2), 1 / x


def fits() -> Iterator[Fit]:
    def one(_: Number) -> Number:
        return 1

    def same(x: Number) -> Number:
        return x

    def square(x: Number) -> Number:
        return x * x

    def log_by_ratio(x: Number) -> Number:
        return 2 * mp.atanh(x / 2)

    single: dict[str, Any] = {"precisions": (SINGLE,)}
    double: dict[str, Any] = {"precisions": (DOUBLE,)}
    yield Fit("EXP", "`exp(x) = 1 + x + x² P(x)`", rest(mp.expm1, same, square), (-0.3467, 0.3467))
    yield Fit("LOG1P", "`log(1 + x) = x + x² P(x)`", rest(mp.log1p, same, square), (-0.293, 0.4143), **single)
    yield odd("LOG_BY_RATIO", "2 atanh(x / 2)", log_by_ratio, 0.3432, **double)
    precise = of_root(rest(log_by_ratio, lambda x: x + x**3 / 12, lambda x: x**5))
    for precision, tolerance in (SINGLE, 2**-9), (DOUBLE, 2**-12):
        doc = "`2 atanh(x / 2) = x + x³ / 12 + x⁵ P(x²)`"
        yield Fit("LOG_PRECISE", doc, precise, (0, 0.1178), tolerance, (precision,))

    yield odd("SIN", "sin(x)", mp.sin, 0.79)
    yield Fit("COS", "`cos(x) = 1 + x² P(x²)`", of_root(rest(mp.cos, one, square)), (0, 0.625))
    yield odd("TAN", "tan(x)", mp.tan, 0.79, tolerance=0.4)
    sin_pi = of_root(rest(mp.sinpi, lambda x: mp.pi * x, lambda x: x**3))
    yield Fit("SIN_PI", "`sin(πx) = πx + x³ P(x²)`", sin_pi, (0, 0.0625))
    yield Fit("COS_PI", "`cos(πx) = 1 + x² P(x²)`", of_root(rest(mp.cospi, one, square)), (0, 0.0625))
    yield odd("ASIN", "asin(x)", mp.asin, 0.5)
    yield odd("ATAN", "atan(x)", mp.atan, 1, tolerance=0.3)
    yield odd("SINH", "sinh(x)", mp.sinh, 1)
    yield odd("TANH", "tanh(x)", mp.tanh, 1, **single)
    yield odd("TANH", "tanh(x)", mp.tanh, 0.625, **double)

    yield Fit("ERF_NEAR", "`erf(x) = x + x P(x²)`", of_root(rest(mp.erf, same, same)), (0, 1), **single)
    yield Fit("ERF_FAR", "`erfc(x) = 2^P(x)`", erfc_log2, (1, 4), **single)
    yield Fit("ERF_EXPONENT", "`erfc(x) = exp(-x - x P(x))`", erf_exponent, (0, 6), **double)
    yield Fit("ERFCX", "`(1 + 2x) erfcx(x) = 1 + P((x - 3) / (x + 3))`", erfcx, (-1, 1))
    doc = "With `w = -log(1 - x²)`, `erfinv(x) / x = "
    near = rest(lambda t: inverse_erf(t + 2), one, one)
    yield Fit("ERFINV_NEAR", doc + "1 + P(w - 2)`", near, (-2, 2))
    middle = rest(lambda t: inverse_erf((t + 4) ** 2), lambda t: t + 4, one)
    yield Fit("ERFINV_MIDDLE", doc + "√w + P(√w - 4)`", middle, (-2, 2.1))
    far = rest(lambda t: inverse_erf((t + 0.125) ** -2), lambda t: 1 / (t + 0.125), one)
    yield Fit("ERFINV_FAR", doc + "√w + P(1 / √w - 1 / 8)`", far, (-0.0885, 0.04))

    doc = "`lgamma(x) = (x - ½) log(x) - x + log(2π) / 2 + P(1 / x²) / x`"
    yield Fit("STIRLING", doc, stirling, (0, 1 / 64), 2**-7)
    for name, zero in ("LGAMMA_AT_1", 1), ("LGAMMA_AT_2", 2):

        def near_zero(x: Number, zero: int = zero) -> tuple[Number, Number]:
            return rest(lambda x: mp.loggamma(zero + x), lambda x: x / 2 * (2 * zero - 3), same)(x)

        yield Fit(name, f"`lgamma({zero} + x) = {'-' * (2 - zero)}x / 2 + x P(x)`", near_zero, (-0.25, 0.25))


# With the direction that the pieces are rounded in. Down makes all positive, so a product with an infinity or
# a zero has the same sign for each.
CONSTANTS = [
    ("LN_2", mp.ln2, "n"),
    ("LN_10", mp.ln10, "n"),
    ("LOG2_E", 1 / mp.ln2, "d"),
    ("LOG2_10", mp.ln10 / mp.ln2, "d"),
    ("LOG10_E", 1 / mp.ln10, "n"),
    ("LOG10_2", mp.ln2 / mp.ln10, "n"),
    ("PI", mp.pi, "n"),
    ("HALF_PI", mp.pi / 2, "d"),
    ("INVERSE_PI", 1 / mp.pi, "n"),
    ("SQRT_2", mp.sqrt(2), "n"),
    ("TWELFTH", mp.one / 12, "n"),
    ("STIRLING_OFFSET", (mp.log(2 * mp.pi) - 1) / 2, "n"),
]


def filled(items: list[str], indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(", ".join(items) + ",", 110, initial_indent=margin, subsequent_indent=margin)


def lines() -> Iterator[str]:
    yield "//! Written by `scripts/coefficients.py`."
    yield "//!"
    yield "//! An error is the most that a polynomial adds, in units of 2⁻²⁴ or 2⁻⁵³ of the result."
    yield "#![allow(clippy::approx_constant)]\n"
    yield "use super::real::Numbers;\n"
    for name, value, direction in CONSTANTS:
        yield f"pub static {name}: Numbers = Numbers {{"
        for field, precision in ("single", SINGLE), ("double", DOUBLE):
            pieces: list[Number] = []
            for _ in range(3 if name == "HALF_PI" else 2):
                pieces.append(rounded(value - mp.fsum(pieces), precision, direction))
            yield f"    {field}: &[{', '.join(literal(piece, precision) for piece in pieces)}],"
        yield "};"

    groups: dict[str, dict[int, Fit]] = {}
    for fit in fits():
        groups.setdefault(fit.name, {}).update(dict.fromkeys(fit.precisions, fit))
    for name, group in groups.items():
        yield f"\n/// {next(iter(group.values())).doc}"
        yield f"pub static {name}: Numbers = Numbers {{"
        for field, precision in ("single", SINGLE), ("double", DOUBLE):
            if precision not in group:
                yield f"    {field}: &[],"
                continue
            coefficients, error = polynomial(group[precision], precision)
            low, high = (f"{float(end):.4g}" for end in group[precision].interval)
            yield f"    // From {low} to {high}, {len(coefficients)} terms have an error of {error:.2g}."
            yield f"    {field}: &[\n{filled([literal(term, precision) for term in coefficients], 8)}\n    ],"
        yield "};"

    # Enough for 192 bits past the last place of the largest f64.
    count = 37
    with mp.workprec(32 * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, 32 * count))
    words = [f"0x{bits >> 32 * place & 0xFFFFFFFF:08X}" for place in reversed(range(count))]
    yield f"\n/// The bits of 2 / π after the point.\npub const TWO_OVER_PI: [u32; {count}] = ["
    yield f"{filled(words, 4)}\n];"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "src/maths/coefficients.rs").write_text("\n".join(lines()) + "\n")
