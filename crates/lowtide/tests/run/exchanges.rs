//! Shuffles and reductions of every type, by every route.

use crate::routes::{ROUTES, Route};

/// What each thread makes of its own number in `given`, which it has as the `i128` `%a`, and leaves in `%r`.
fn exchanged(route: Route, body: &str, mut given: Vec<u128>) -> Vec<u128> {
    let memref = format!("memref<{}xi128>", given.len());
    let body = format!(
        "%a = memref.load %data[%thread] : {memref}\n {body}\n memref.store %r, %data[%thread] : {memref}"
    );
    route.run(64, &body, given.len(), &mut given).unwrap_or_else(|error| panic!("{route:?}: {error}"));
    given
}

fn wave_size(route: Route) -> usize {
    route.0.parse::<lowtide::Target>().unwrap().wave_size() as usize
}

#[test]
fn a_shuffle_carries_every_bit() {
    let given: Vec<_> =
        (1..=32).map(|lane| 0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835u128.wrapping_mul(lane)).collect();
    let types = [
        ("1xi1", 1),
        ("3xi4", 12),
        ("1xbf16", 16),
        ("3xi8", 24),
        ("3xf16", 48),
        ("1xf64", 64),
        ("1xi72", 72),
        ("3xf32", 96),
    ];
    for (route, (lanes, bits)) in ROUTES.into_iter().flat_map(|route| types.map(|ty| (route, ty))) {
        let whole = format!("vector<1xi{bits}>");
        let ty = format!("vector<{lanes}>");
        let body = format!(
            "%low = arith.trunci %a : i128 to i{bits}
             %packed = vector.broadcast %low : i{bits} to {whole}
             %value = vector.bitcast %packed : {whole} to {ty}
             %offset = arith.constant 19 : i32
             %width = arith.constant 32 : i32
             %crossed, %valid = gpu.shuffle xor %value, %offset, %width : {ty}
             %turned, %in_range = gpu.rotate %crossed, 3, 8 : {ty}
             %back = vector.bitcast %turned : {ty} to {whole}
             %bits = vector.extract %back[0] : i{bits} from {whole}
             %r = arith.extui %bits : i{bits} to i128"
        );
        let wanted = (0..32).map(|lane| given[(lane / 8 * 8 + (lane + 3) % 8) ^ 19] % (1 << bits));
        assert_eq!(exchanged(route, &body, given.clone()), wanted.collect::<Vec<_>>(), "{route:?} {ty}");
    }
}

#[test]
fn lanes_beyond_the_width_or_the_wave_are_not_valid() {
    let unless_invalid = "%none = arith.constant 99 : i128\n %r = arith.select %valid, %got, %none : i128";
    for route in ROUTES {
        let lanes = wave_size(route) as u128;
        let from = |source: Option<u128>| source.unwrap_or(99);
        let body = format!("%got, %valid = gpu.rotate %a, 5, 64 : i128\n {unless_invalid}");
        let wanted = (0..lanes).map(|lane| from(Some((lane + 5) % 64).filter(|&source| source < lanes)));
        assert_eq!(exchanged(route, &body, (0..lanes).collect()), wanted.collect::<Vec<_>>(), "{route:?}");
        let body = format!(
            "%offset = arith.constant 2 : i32
             %width = arith.constant 6 : i32
             %got, %valid = gpu.shuffle up %a, %offset, %width : i128
             {unless_invalid}"
        );
        let wanted = (0..lanes).map(|lane| from(lane.checked_sub(2).filter(|_| lane < 6)));
        assert_eq!(exchanged(route, &body, (0..lanes).collect()), wanted.collect::<Vec<_>>(), "{route:?}");
    }
}

type Combine = fn(f32, f32) -> f32;

/// A kind, values for which a lane of zeros would change its result, and what it does.
const KINDS: [(&str, [f32; 3], Combine); 6] = [
    ("add", [-0.0; 3], |a, b| a + b),
    ("mul", [2.0, -1.0, 0.5], |a, b| a * b),
    ("maxnumf", [f32::NAN, -2.0, -3.0], f32::max),
    ("minnumf", [f32::NAN, 2.0, 3.0], f32::min),
    ("maximumf", [-0.0, -1.0, -2.0], f32::max),
    ("minimumf", [4.0, 1.0, 2.0], f32::min),
];

#[test]
fn float_reductions_count_only_the_lanes_that_exist() {
    let threads = 75;
    let types = [("bf16", "truncf", "extf"), ("f64", "extf", "truncf"), ("f16", "truncf", "extf")];
    for (route, (turn, (kind, values, combine))) in
        ROUTES.into_iter().flat_map(|route| KINDS.into_iter().enumerate().map(move |kind| (route, kind)))
    {
        let groups = [
            ("subgroup_reduce", "uniform", wave_size(route) - 1),
            ("subgroup_reduce", "uniform cluster(size = 4, stride = 2)", 6),
            ("subgroup_reduce", "cluster(size = 2, stride = 8)", 8),
            ("all_reduce", "uniform {}", usize::MAX),
        ];
        for ((op, options, within), (ty, into, back)) in
            groups.into_iter().zip(types.into_iter().cycle().skip(turn))
        {
            let body = format!(
                "%bits = arith.trunci %a : i128 to i32
                 %single = arith.bitcast %bits : i32 to f32
                 %value = arith.{into} %single : f32 to {ty}
                 %total = gpu.{op} {kind} %value {options} : ({ty}) -> {ty}
                 %result = arith.{back} %total : {ty} to f32
                 %result_bits = arith.bitcast %result : f32 to i32
                 %r = arith.extui %result_bits : i32 to i128"
            );
            let bits = |value: f32| u128::from(value.to_bits());
            let value = |thread: usize| values[thread % 3];
            let total = |thread| {
                (0..threads).filter(|other| other & !within == thread & !within).map(value).reduce(combine)
            };
            let wanted: Vec<_> = (0..threads).filter_map(total).map(bits).collect();
            assert_eq!(
                exchanged(route, &body, (0..threads).map(value).map(bits).collect()),
                wanted,
                "{route:?}: {body}"
            );
        }
    }
}
