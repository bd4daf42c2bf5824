//! Takes whole quarter turns out of an angle of any size.

use std::f64::consts::FRAC_2_PI;

use lowtide_ir::number::FloatPredicate::Oge;
use lowtide_ir::number::IntPredicate::Ult;

use super::Table;
use super::coefficients::{HALF_PI, TWO_OVER_PI};
use super::parts::SIGN;
use super::real::{Int, Real, two_to};
use super::wide::Wide;
use crate::{Access, Facts, Format, Op, Rounding, Space, Ty};

/// Entry n of each has the bits of 2 / π from its byte n on. The bytes before the point are zeros.
pub static TABLES: &[Table] = &[
    Table { name: "two_over_pi_32", words: &windows::<23>(1, SINGLE_LEAD) },
    Table { name: "two_over_pi_64", words: &windows::<282>(2, DOUBLE_LEAD) },
];

/// How many bytes before the point each table starts.
const SINGLE_LEAD: usize = 2;
const DOUBLE_LEAD: usize = 2;

/// Each entry has `words` words, with the less significant first.
const fn windows<const N: usize>(words: usize, lead: usize) -> [u32; N] {
    let mut table = [0; N];
    let mut at = 0;
    while at < 4 * N {
        let word = at / 4;
        let byte = word / words + 4 * (words - 1 - word % words) + at % 4;
        let bits =
            if byte < lead { 0 } else { TWO_OVER_PI[(byte - lead) / 4].to_be_bytes()[(byte - lead) % 4] };
        table[word] = table[word] << 8 | bits as u32;
        at += 1;
    }
    table
}

/// An angle of up to 0.79, and a word whose two lowest bits count the quarter turns.
pub fn quarter_turns(x: Real<'_>) -> (Real<'_>, Int<'_>) {
    // Cody and Waite's way. Three pieces of π / 2 have enough digits up to the limit below.
    let (multiple, turns) = x.nearest_multiple(FRAC_2_PI);
    let angle = (0..3).fold(x, |rest, piece| multiple.fma(-x.term(&HALF_PI, piece), rest));
    if x.site.given == Format::F16 {
        return (angle, turns);
    }
    let is_huge = x.abs().is(Oge, two_to(x.by_format(16, 40)));
    let [angle, turns] = is_huge.branch(
        || {
            let (angle, turns) = if x.site.is_amd { by_segments(x.abs()) } else { by_table(x) };
            let sign = x.top() >> 31;
            // The product is NaN for an infinity.
            [x.fma(0.0, angle.flipped_by(sign)).value, ((turns ^ sign) - sign).value]
        },
        || [angle.value, turns.value],
    );
    (x.with(angle), x.site.int(turns))
}

/// Payne and Hanek's way, in floats. AMD's chips hold the bits of 2 / π, so nothing waits for memory.
fn by_segments(size: Real<'_>) -> (Real<'_>, Int<'_>) {
    let given = size.to(Format::F64);
    let segment = |number| given.two_over_pi(number);
    let x = size.by_format(given, given.unless(given.is(Oge, two_to(945)), given * two_to(-128)));
    let half_pi = x.wide_constant(&HALF_PI);
    let first = Wide::product(x, segment(0));
    // Without its whole turns. This and the first's low part are each at most 4.
    let leading = (first.high * 0.25).round(Rounding::Nearest).fma(-4.0, first.high);
    if !size.is_double() {
        // With 24 bits in `x`, only the last two steps round.
        let (whole, turns) = x.fma(segment(1), leading + first.low).nearest_multiple(1.0);
        let rest = x.fma(segment(2), x.fma(segment(1), (leading - whole) + first.low));
        return ((rest * half_pi.high).to(size.format), turns);
    }
    let [second, third] = [1, 2].map(|number| Wide::product(x, segment(number)));
    let middle = Wide::sum(first.low, second.high);
    let total = Wide::sum(leading, middle.high);
    let (whole, turns) = total.high.nearest_multiple(1.0);
    // These terms are near 2^-51, and may cancel down to 2^-62.
    let terms = [total.low, middle.low, second.low, third.high].into_iter();
    let rest =
        terms.fold(Wide::from(total.high - whole), |sum, term| Wide::sum(sum.high, term).plus_low(sum.low));
    ((rest.plus_low(x.fma(segment(3), third.low)) * half_pi).rounded(), turns)
}

/// Payne and Hanek's way: the significand times only those bits of 2 / π that do not give whole turns.
fn by_table(x: Real<'_>) -> (Real<'_>, Int<'_>) {
    let site = x.site;
    let unit = x.by_format(4, 8);
    let one = 1 << (x.precision() - 1);
    // With |x| = significand 2^e, this is e - 2 bits past the point, counted from the table's start.
    let lead = 8 * x.by_format(SINGLE_LEAD, DOUBLE_LEAD) as i64;
    let start = ((x.top() & !SIGN) >> x.exponent_shift()) + (lead - 2 - (x.bias() + x.precision() - 1));
    let significand = ((x.bits() & (one - 1)) | one) << (start & 7);
    let offset = (start.shift_unsigned(3) * unit).resize(Ty::B64, false);
    let [first, second, third] = [0, 1, 2].map(|window| {
        site.int(site.build(|b| {
            let table = b.leaf(Op::Table, x.by_format(0, 1), Ty::B64, Facts::any(Ty::B64));
            let address = b.offset(table, offset.value);
            let access = Access::new(Space::Global, unit as u8);
            b.load(address, Access { offset: (window * unit * unit) as i32, is_invariant: true, ..access })[0]
        }))
    });
    let middle = significand * second;
    let low = middle + significand.mul_high(third, false);
    let carry = low.is(Ult, middle).to_int().resize(low.ty(), false);
    let high = significand * first + significand.mul_high(second, false) + carry;

    // The top two bits are the quarter turns. What follows is read with a sign, which rounds them to nearest.
    let top = if x.is_double() { high.high() } else { high };
    let turns = (top + (1 << 29)).shift_unsigned(30);
    let leading = (top << 2).to_real(Format::F64, true);
    let weighed =
        |word: Int<'_>, power: i64| x.site.int(word.value).to_real(Format::F64, false) * two_to(power);
    let half_pi = leading.wide_constant(&HALF_PI);
    let to_radians = Wide { high: half_pi.high * two_to(-32), low: half_pi.low * two_to(-32) };
    if !x.is_double() {
        return (
            (low.to_real(Format::F64, false).fma(two_to(-30), leading) * to_radians.high).to(x.format),
            turns,
        );
    }
    let upper = Wide::ordered_sum(leading, weighed(high.low(), -30));
    let lower = Wide::ordered_sum(upper.high, weighed(low.high(), -62));
    let rest = low.low().to_real(Format::F64, false).fma(two_to(-94), upper.low + lower.low);
    ((Wide { high: lower.high, low: rest } * to_radians).rounded(), turns)
}
