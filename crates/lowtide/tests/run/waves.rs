//! Operations across the lanes of a wave, on whole waves, partial ones and lanes that have parted.

use crate::assert_per_thread;

const CHIPS: [(&str, i32); 3] = [("gfx942", 64), ("gfx1100", 32), ("sm_90", 32)];

/// A value for each thread that no two share, and that has both signs.
const VALUE: &str = "%factor = arith.constant 37 : i32
    %modulus = arith.constant 1009 : i32
    %half = arith.constant 500 : i32
    %mixed = arith.muli %t, %factor : i32
    %wrapped = arith.remui %mixed, %modulus : i32
    %v = arith.subi %wrapped, %half : i32";

fn value(thread: i32) -> i32 {
    thread * 37 % 1009 - 500
}

type Combine = fn(i32, i32) -> i32;

const KINDS: [(&str, Combine); 9] = [
    ("add", i32::wrapping_add),
    ("mul", i32::wrapping_mul),
    ("minsi", i32::min),
    ("maxsi", i32::max),
    ("minui", |a, b| (a as u32).min(b as u32) as i32),
    ("maxui", |a, b| (a as u32).max(b as u32) as i32),
    ("and", |a, b| a & b),
    ("or", |a, b| a | b),
    ("xor", |a, b| a ^ b),
];

fn reduced(combine: Combine, threads: impl Iterator<Item = i32>) -> i32 {
    threads.map(value).reduce(combine).unwrap()
}

#[test]
fn shuffles_of_every_mode_and_width() {
    for (chip, wave) in CHIPS {
        for (width, offset) in [(wave, 1), (wave, 21), (8, 3), (8, 9), (6, 2), (23, 5), (1, 0)] {
            // A power of two splits the wave into segments. Any other width is that of the wave.
            let threads = if width.count_ones() == 1 { wave } else { width };
            for (mode, opaque) in
                ["xor", "up", "down", "idx"].into_iter().flat_map(|mode| [(mode, false), (mode, true)])
            {
                let body = format!(
                    "%far = arith.constant 20 : i32
                     %nothing = arith.shrui %t, %far : i32
                     %known_width = arith.constant {width} : i32
                     %known_offset = arith.constant {offset} : i32
                     %zero = arith.constant 0 : i32
                     %width = arith.addi %known_width, {which} : i32
                     %offset = arith.addi %known_offset, {which} : i32
                     %got, %valid = gpu.shuffle {mode} %t, %offset, %width : i32
                     %none = arith.constant -1 : i32
                     %r = arith.select %valid, %got, %none : i32",
                    which = if opaque { "%nothing" } else { "%zero" }
                );
                let wanted = |lane: i32| {
                    let first = lane - lane % width;
                    let source = match mode {
                        "xor" => lane ^ offset,
                        "up" => lane - offset,
                        "down" => lane + offset,
                        _ => first + offset,
                    };
                    if (first..first + width).contains(&source) { source } else { -1 }
                };
                if mode != "idx" || offset < width {
                    assert_per_thread(chip, threads, &body, wanted);
                }
            }
        }
    }
}

#[test]
fn reductions_of_whole_and_partial_waves_and_blocks() {
    for ((chip, wave), (kind, combine)) in CHIPS.into_iter().flat_map(|chip| KINDS.map(|kind| (chip, kind))) {
        for threads in [1, 23, wave, wave + 17] {
            let of_wave =
                |thread: i32| reduced(combine, (0..threads).filter(|other| other / wave == thread / wave));
            for uniform in ["uniform", ""] {
                let body = format!("{VALUE}\n %r = gpu.subgroup_reduce {kind} %v {uniform} : (i32) -> i32");
                assert_per_thread(chip, threads, &body, of_wave);
            }
            let body = format!("{VALUE}\n %r = gpu.all_reduce {kind} %v uniform {{}} : (i32) -> i32");
            assert_per_thread(chip, threads, &body, |_| reduced(combine, 0..threads));
        }
    }
}

#[test]
fn reductions_in_clusters_and_of_other_types() {
    for (chip, wave) in CHIPS {
        for (size, stride, threads) in
            [(4, 1, wave), (4, 4, wave), (2, 16, wave), (16, 2, wave), (8, 1, 21), (4, 2, 13), (1, 1, 5)]
        {
            for ty in ["i32", "i64", "f32", "f64", "i16"] {
                let (into, back) = match ty {
                    "i32" => ("bitcast", "bitcast"),
                    "i64" => ("extsi", "trunci"),
                    "i16" => ("trunci", "extsi"),
                    _ => ("sitofp", "fptosi"),
                };
                let body = format!(
                    "{VALUE}
                     %x = arith.{into} %v : i32 to {ty}
                     %sum = gpu.subgroup_reduce add %x uniform cluster(size = {size}, stride = {stride}) : ({ty}) -> {ty}
                     %r = arith.{back} %sum : {ty} to i32"
                );
                let cluster = |thread: i32| (thread / (size * stride), thread % stride);
                let wanted = |thread| {
                    reduced(
                        i32::wrapping_add,
                        (0..threads).filter(|&other| cluster(other) == cluster(thread)),
                    )
                };
                assert_per_thread(chip, threads, &body, wanted);
            }
        }
    }
}

#[test]
fn a_reduction_that_is_not_uniform_covers_the_lanes_that_reach_it() {
    for ((chip, wave), (kind, combine)) in CHIPS.into_iter().flat_map(|chip| KINDS.map(|kind| (chip, kind))) {
        let body = format!(
            "{VALUE}
             %three = arith.constant 3 : i32
             %zero = arith.constant 0 : i32
             %class = arith.remui %t, %three : i32
             %is_first = arith.cmpi eq, %class, %zero : i32
             %r = scf.if %is_first -> i32 {{
               %some = gpu.subgroup_reduce {kind} %v : (i32) -> i32
               scf.yield %some : i32
             }} else {{
               %others = gpu.subgroup_reduce {kind} %v : (i32) -> i32
               scf.yield %others : i32
             }}"
        );
        assert_per_thread(chip, wave, &body, |lane| {
            reduced(combine, (0..wave).filter(|other| (other % 3 == 0) == (lane % 3 == 0)))
        });
    }
}

#[test]
fn lanes_meet_again_after_a_loop_with_two_ways_round() {
    // Thread t goes round t times, by either way. All must then be at the reduction together.
    let body = "%one = arith.constant 1 : i32
        %zero = arith.constant 0 : i32
        cf.br ^head(%zero, %zero : i32, i32)
      ^head(%i: i32, %met: i32):
        %is_done = arith.cmpi sge, %i, %t : i32
        cf.cond_br %is_done, ^done, ^body
      ^done:
        %all = gpu.subgroup_reduce add %one : (i32) -> i32
        %r = arith.addi %all, %met : i32
        cf.br ^end
      ^body:
        %here = gpu.subgroup_reduce add %one : (i32) -> i32
        %more = arith.addi %met, %here : i32
        %next = arith.addi %i, %one : i32
        %is_odd = arith.trunci %t : i32 to i1
        cf.cond_br %is_odd, ^head(%next, %more : i32, i32), ^long_way
      ^long_way:
        cf.br ^head(%next, %more : i32, i32)
      ^end:";
    for (chip, wave) in CHIPS {
        assert_per_thread(chip, wave, body, |lane| wave + (0..lane).map(|turn| wave - 1 - turn).sum::<i32>());
    }
}

#[test]
fn lane_0_computes_for_its_wave() {
    for (chip, wave) in CHIPS {
        let body = format!(
            "%lane = gpu.lane_id
             %mine = vector.broadcast %t : i32 to vector<1xi32>
             %part = gpu.warp_execute_on_lane_0(%lane)[{wave}] args(%mine : vector<1xi32>) -> (vector<1xi32>) {{
             ^bb0(%whole: vector<{wave}xi32>):
               %total = vector.reduction <add>, %whole : vector<{wave}xi32> into i32
               %totals = vector.broadcast %total : i32 to vector<{wave}xi32>
               %rest = arith.subi %totals, %whole : vector<{wave}xi32>
               gpu.yield %rest : vector<{wave}xi32>
             }}
             %r = vector.extract %part[0] : i32 from vector<1xi32>"
        );
        assert_per_thread(chip, wave, &body, |lane| wave * (wave - 1) / 2 - lane);
    }
}

/// A body, and what it gives each lane.
type Exchange = (String, fn(i32) -> i32);

#[test]
fn amd_lane_exchanges() {
    let dpp = |kind: &str, options: &str| {
        format!("%old = arith.constant -1 : i32\n %r = amdgpu.dpp %old %t {kind} {{{options}}} : i32")
    };
    let cases: [Exchange; 16] = [
        (dpp("quad_perm([1 : i32, 1 : i32, 3 : i32, 0 : i32])", ""), |lane| {
            lane / 4 * 4 + [1, 1, 3, 0][lane as usize % 4]
        }),
        (dpp("row_shl(3 : i32)", ""), |lane| if lane % 16 < 13 { lane + 3 } else { -1 }),
        (dpp("row_shr(2 : i32)", "bound_ctrl = true"), |lane| if lane % 16 < 2 { 0 } else { lane - 2 }),
        (dpp("row_ror(1 : i32)", ""), |lane| if lane % 16 == 0 { lane + 15 } else { lane - 1 }),
        (dpp("wave_shr", ""), |lane| lane - 1),
        (dpp("wave_rol", ""), |lane| (lane + 1) % 64),
        (dpp("row_mirror", "bank_mask = 5 : i32"), |lane| {
            if lane % 8 < 4 { lane / 16 * 16 + 15 - lane % 16 } else { -1 }
        }),
        (dpp("row_half_mirror", ""), |lane| lane / 8 * 8 + 7 - lane % 8),
        (dpp("row_bcast_15", "row_mask = 10 : i32"), |lane| [-1, 15, -1, 47][lane as usize / 16]),
        (dpp("row_bcast_31", ""), |lane| lane.min(31)),
        (dpp("row_bcast_15", "bound_ctrl = true"), |lane| [lane, 15, 31, 47][lane as usize / 16]),
        ("%r = amdgpu.swizzle_bitmode %t 28 1 2 : i32".into(), |lane| lane / 4 * 4 + 3),
        ("%r = amdgpu.permlane_swap %t 16 : i32".into(), |lane| lane ^ 16),
        ("%r = amdgpu.permlane_swap %t 32 : i32".into(), |lane| lane ^ 32),
        ("%n = arith.constant 41 : i32\n %r = rocdl.readlane %t, %n : (i32, i32) -> i32".into(), |_| 41),
        (
            "%n = arith.constant 35 : i32
             %low = arith.cmpi slt, %t, %n : i32
             %lanes = rocdl.ballot %low : i64
             %count = math.ctpop %lanes : i64
             %r = arith.trunci %count : i64 to i32"
                .into(),
            |_| 35,
        ),
    ];
    cases.into_iter().for_each(|(body, wanted)| assert_per_thread("gfx950", 64, &body, wanted));
    let across = "%low = arith.constant 0x76543210 : i32
        %high = arith.constant 0x89ABCDEF : i32
        %r = rocdl.permlanex16 %t, %t, %low, %high, 0, 0 : i32, i32";
    assert_per_thread("gfx1100", 32, across, |lane| if lane % 16 < 8 { lane ^ 16 } else { lane ^ 16 ^ 7 });
}

#[test]
fn nvidia_votes_and_matches() {
    let start = "%all = arith.constant -1 : i32
        %five = arith.constant 5 : i32
        %low = arith.cmpi slt, %t, %five : i32
        %class = arith.remui %t, %five : i32";
    let flag = |op: &str| format!("%flag = {op}\n %r = arith.extui %flag : i1 to i32");
    let cases: [Exchange; 7] = [
        ("%r = nvvm.vote.sync ballot %all, %low -> i32".into(), |thread| if thread < 32 { 31 } else { 0 }),
        (flag("nvvm.vote.sync any %all, %low -> i1"), |thread| (thread < 32).into()),
        (flag("nvvm.vote.sync uni %all, %low -> i1"), |thread| (thread >= 32).into()),
        (flag("nvvm.elect.sync -> i1"), |thread| (thread % 32 == 0).into()),
        ("%r = nvvm.match.sync any %all, %class : i32 -> i32".into(), |thread| {
            let peers = (0..40).filter(|other| other / 32 == thread / 32 && other % 5 == thread % 5);
            peers.map(|other| 1 << (other % 32)).sum()
        }),
        ("%r = nvvm.barrier #nvvm.reduction<popc> %class -> i32".into(), |_| 32),
        ("%r = nvvm.barrier #nvvm.reduction<and> %class -> i32".into(), |_| 0),
    ];
    cases
        .into_iter()
        .for_each(|(body, wanted)| assert_per_thread("sm_90", 40, &format!("{start}\n{body}"), wanted));
}

#[test]
fn a_loop_of_one_block_carries_values_that_it_uses_once() {
    let body = "%zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %start = arith.constant 0.5 : f32
        cf.br ^loop(%start, %zero : f32, i32)
      ^loop(%number: f32, %turn: i32):
        %negated = arith.negf %number : f32
        %next = arith.addi %turn, %one : i32
        %goes_on = arith.cmpi ult, %turn, %t : i32
        cf.cond_br %goes_on, ^loop(%negated, %next : f32, i32), ^end
      ^end:
        %r = arith.bitcast %negated : f32 to i32";
    assert_per_thread("sm_90", 8, body, |thread| [-0.5f32, 0.5][thread as usize % 2].to_bits() as i32);
}
