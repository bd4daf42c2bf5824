//! Integer arithmetic, casts, affine expressions and loops at the ends of each type, against Rust's `i128`.

use crate::routes::{Number, Table, WAYS, rows};

const INDEX: [Number; 2] = [Number("index", 64), Number("index", 32)];
const INTEGERS: [Number; 6] = [
    Number("i1", 1),
    Number("i4", 4),
    Number("i16", 16),
    Number("i32", 32),
    Number("i64", 64),
    Number("i128", 128),
];

fn edges(ty: Number) -> Vec<u128> {
    let most = i128::MAX >> (128 - ty.1);
    let all = [0, 1, -1, 3, -7, i128::from(ty.1) - 1, 1 << 31, (1 << 32) + 1, most, -most, -most - 1];
    let mut edges = all.map(|value| ty.bits(value)).to_vec();
    edges.sort_unstable();
    edges.dedup();
    edges
}

/// Both readings of two operands, and their width.
#[derive(Clone, Copy)]
struct Pair {
    a: i128,
    b: i128,
    ua: u128,
    ub: u128,
    width: u32,
}

impl Pair {
    /// The quotient and whether it was cut, if it is defined.
    fn divided(self) -> Option<(i128, bool)> {
        let overflows = self.b == -1 && self.a == i128::MIN >> (128 - self.width);
        (self.b != 0 && !overflows).then(|| (self.a / self.b, self.a % self.b != 0))
    }

    fn shift(self) -> Option<u128> {
        (self.ub < self.width.into()).then_some(self.ub)
    }
}

type Meaning = fn(Pair) -> Option<i128>;

/// The op in arith, the one in index, and their result.
const OPS: [(&str, &str, Meaning); 12] = [
    ("divsi", "divs", |p| Some(p.divided()?.0)),
    ("ceildivsi", "ceildivs", |p| p.divided().map(|(q, cut)| q + i128::from(cut && (p.a < 0) == (p.b < 0)))),
    ("floordivsi", "floordivs", |p| {
        p.divided().map(|(q, cut)| q - i128::from(cut && (p.a < 0) != (p.b < 0)))
    }),
    ("remsi", "rems", |p| (p.b != 0).then(|| p.a.wrapping_rem(p.b))),
    ("divui", "divu", |p| Some(p.ua.checked_div(p.ub)? as i128)),
    ("ceildivui", "ceildivu", |p| (p.b != 0).then(|| p.ua.div_ceil(p.ub) as i128)),
    ("remui", "remu", |p| Some(p.ua.checked_rem(p.ub)? as i128)),
    ("shli", "shl", |p| Some(p.a << p.shift()?)),
    ("shrsi", "shrs", |p| Some(p.a >> p.shift()?)),
    ("shrui", "shru", |p| Some((p.ua >> p.shift()?) as i128)),
    ("maxsi", "maxs", |p| Some(p.a.max(p.b))),
    ("minui", "minu", |p| Some(p.ua.min(p.ub) as i128)),
];

fn check_pairs(ops: &str, ty: Number, meaning: Meaning) {
    let compute =
        |[ua, ub]: [u128; 2]| meaning(Pair { a: ty.signed(ua), b: ty.signed(ub), ua, ub, width: ty.1 });
    let rows = rows([&edges(ty); 2], |bits| compute(bits).map(|value| ty.bits(value)));
    Table { ops, operands: [ty; 2], result: ty, rows }.check();
}

fn check_each(ops: &str, from: Number, result: Number, meaning: impl Fn(u128) -> Option<i128>) {
    let rows = rows([&edges(from)], |[bits]| meaning(bits).map(|value| result.bits(value)));
    Table { ops, operands: [from], result, rows }.check();
}

#[test]
fn divisions_and_shifts_of_integers() {
    for ((name, _, meaning), ty) in OPS.into_iter().flat_map(|op| INTEGERS.map(|ty| (op, ty))) {
        check_pairs(&format!("%r = arith.{name} %a, %b : {{A}}"), ty, meaning);
    }
}

#[test]
fn divisions_and_shifts_of_indices() {
    for ((_, name, meaning), ty) in OPS.into_iter().flat_map(|op| INDEX.map(|ty| (op, ty))) {
        check_pairs(&format!("%r = index.{name} %a, %b"), ty, meaning);
    }
}

#[test]
fn high_halves_powers_and_counts() {
    for ty in INTEGERS.into_iter().chain(INDEX).filter(|ty| ty.1 <= 64) {
        check_pairs("%low, %r = arith.mulsi_extended %a, %b : {A}", ty, |p| Some((p.a * p.b) >> p.width));
        check_pairs("%low, %r = arith.mului_extended %a, %b : {A}", ty, |p| {
            Some(((p.ua * p.ub) >> p.width) as i128)
        });
        check_pairs("%r = math.ipowi %a, %b : {A}", ty, |p| match (p.a, p.b) {
            (0, ..0) => None,
            (-1 | 1, _) => Some(if p.b % 2 == 0 { 1 } else { p.a }),
            (_, ..0) => Some(0),
            _ => Some(p.a.wrapping_pow(p.b.try_into().ok()?)),
        });
        check_each("%r = math.absi %a : {A}", ty, ty, |bits| Some(ty.signed(bits).abs()));
        check_each("%r = math.ctlz %a : {A}", ty, ty, |bits| {
            Some((bits.leading_zeros() + ty.1 - 128).into())
        });
        check_each("%r = math.cttz %a : {A}", ty, ty, |bits| Some(bits.trailing_zeros().min(ty.1).into()));
    }
}

#[test]
fn casts_to_and_from_indices_of_either_width() {
    for (index, int) in INDEX.into_iter().flat_map(|index| INTEGERS.map(|int| (index, int))) {
        for (from, to) in [(index, int), (int, index)] {
            for op in ["arith.index_cast", "index.casts", "arith.index_castui", "index.castu"] {
                let read = |bits| Some(if op.contains("castu") { bits as i128 } else { from.signed(bits) });
                check_each(&format!("%r = {op} %a : {{A}} to {{R}}"), from, to, read);
            }
        }
    }
}

#[test]
fn affine_divisions_round_as_in_mathematics() {
    let meanings = [
        ("floordiv", i128::div_euclid as fn(_, _) -> _),
        ("mod", i128::rem_euclid),
        ("ceildiv", |a: i128, b| -(-a).div_euclid(b)),
    ];
    for (ty, (name, meaning)) in INDEX.into_iter().flat_map(|ty| meanings.map(|meaning| (ty, meaning))) {
        let divisors = [1, 7, 1 << (ty.1 - 2), (1 << (ty.1 - 1)) - 1];
        for divisor in divisors {
            let ops = format!("%r = affine.apply affine_map<(i) -> (i {name} {divisor})>(%a)");
            check_each(&ops, ty, ty, |bits| Some(meaning(ty.signed(bits), divisor as i128)));
        }
        let rows = rows([&edges(ty), &divisors], |[a, b]| Some(ty.bits(meaning(ty.signed(a), b as i128))));
        let ops = &format!("%r = affine.apply affine_map<()[i, n] -> (i {name} n)>()[%a, %b]");
        Table { ops, operands: [ty; 2], result: ty, rows }.check();
    }
}

/// The step after the last turn passes the end of the type, and would wrap round to a value that seems in range.
#[test]
fn a_loop_stops_at_the_end_of_its_type() {
    let start = "%zero = arith.constant 0 : {A}\n %three = arith.constant 3 : {A}\n";
    let sum = "%more = arith.muli %sum, %three : {A}\n %next = arith.addi %more, %i : {A}\n";
    for (ty, unsigned) in [Number("i8", 8), INTEGERS[3], INTEGERS[4], INDEX[0], INDEX[1]]
        .into_iter()
        .flat_map(|ty| [(ty, ""), (ty, "unsigned")])
    {
        let read = |bits| if unsigned.is_empty() { ty.signed(bits) } else { bits as i128 };
        let half = 1 << (ty.1 - 1);
        let ends = [0, half - 9, half - 1, half, half + 5, -9, -1].map(|end| ty.bits(end));
        let rows = rows([&ends, &ends, &[1, 4, half as u128 - 1]], |[first, end, step]| {
            let counters: Vec<_> = (read(first)..read(end)).step_by(step as usize).take(20).collect();
            (counters.len() < 20).then(|| ty.bits(counters.iter().fold(0, |sum, counter| sum * 3 + counter)))
        });
        let ops = &format!(
            "{start}%r = scf.for {unsigned} %i = %a to %b step %c iter_args(%sum = %zero) -> {{A}} : {{A}} {{ {sum} scf.yield %next : {{A}} }}"
        );
        // The passes keep upstream's loop for an index or 64 bits, where the bounds are not constants.
        let ways = if ty.0 == "index" || ty.1 == 64 { &WAYS[..4] } else { &WAYS };
        Table { ops, operands: [ty; 3], result: ty, rows }.check_by(ways, |found, wanted| found == wanted);
    }
}
