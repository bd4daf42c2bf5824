//! Special registers, barriers, fences, exchanges in a warp, and asynchronous copies.

use lowtide_ir::number::Interval;
use lowtide_ir::{Op, Type};
use lowtide_kernel::Effect::{self, Reads, Stays, Writes};
use lowtide_targets::chips::Vendor;

use super::Spelling::{Made, Text};
use super::{Row, Site};
use crate::writer::typed;

pub static ROWS: &[Row] = &[
    ("read.ptx.sreg.warpsize", Effect::None, Text("mov.u32 $0, WARP_SZ")),
    ("read.ptx.sreg.clock*", Stays, Made(|site| special(site, "clock"))),
    ("read.ptx.sreg.globaltimer*", Stays, Made(|site| special(site, "globaltimer"))),
    ("read.ptx.sreg.pm*", Stays, Made(|site| special(site, "pm"))),
    ("read.ptx.sreg.smid", Reads, Text("mov.u32 $0, %smid")),
    ("read.ptx.sreg.warpid", Reads, Text("mov.u32 $0, %warpid")),
    ("read.ptx.sreg.*", Effect::None, Made(|site| special(site, ""))),
    ("trap", Writes, Text("trap")),
    ("exit", Writes, Text("exit")),
    ("barrier0", Writes, Text("bar.sync 0")),
    ("barrier.cta.sync.aligned.all", Writes, Text("bar.sync $0")),
    ("barrier.cta.sync.aligned.count", Writes, Text("bar.sync $0, $1")),
    ("barrier.cta.arrive.aligned.count", Writes, Text("bar.arrive $0, $1")),
    ("barrier.cta.sync.all", Writes, Text("barrier.sync $0")),
    ("barrier.cta.sync.count", Writes, Text("barrier.sync $0, $1")),
    ("barrier.cta.arrive.count", Writes, Text("barrier.arrive $0, $1")),
    ("barrier.cta.red.popc.aligned.all", Writes, Text("bar.red.popc.u32 $0, $1, $2")),
    ("barrier.cta.red.and.aligned.all", Writes, Text("bar.red.and.pred $0, $1, $2")),
    ("barrier.cta.red.or.aligned.all", Writes, Text("bar.red.or.pred $0, $1, $2")),
    ("barrier.cluster.*", Writes, Text("barrier.cluster.*")),
    ("bar.warp.sync", Writes, Text("bar.warp.sync $0")),
    ("membar.*", Writes, Text("membar.*")),
    ("fence.proxy.async.shared_*", Writes, Text("fence.proxy.async.shared::*")),
    ("fence.proxy.async*", Writes, Text("fence.proxy.async*")),
    ("fence.proxy.alias", Writes, Text("fence.proxy.alias")),
    ("fence.mbarrier_init.release.cluster", Writes, Text("fence.mbarrier_init.release.cluster")),
    ("activemask", Reads, Text("activemask.b32 $0")),
    ("shfl.sync.*", Stays, Made(shuffle)),
    ("vote.ballot.sync", Stays, Text("vote.sync.ballot.b32 $0, $2, $1")),
    ("vote.any.sync", Stays, Text("vote.sync.any.pred $0, $2, $1")),
    ("vote.all.sync", Stays, Text("vote.sync.all.pred $0, $2, $1")),
    ("vote.uni.sync", Stays, Text("vote.sync.uni.pred $0, $2, $1")),
    ("match.any.sync.i*", Stays, Text("match.any.sync.b* $0, $2, $1")),
    ("match.all.sync.i32p", Stays, Text("match.all.sync.b32 $0|$1, $3, $2")),
    ("match.all.sync.i64p", Stays, Text("match.all.sync.b64 $0|$1, $3, $2")),
    ("elect.sync", Stays, Text("elect.sync $0|$1, $2")),
    ("redux.sync.*", Stays, Made(reduction)),
    ("nanosleep", Writes, Text("nanosleep.u32 $0")),
    ("setmaxnreg.*", Writes, Text("setmaxnreg.* #0")),
    ("cp.async.commit.group", Writes, Text("cp.async.commit_group")),
    ("cp.async.wait.group", Writes, Text("cp.async.wait_group #0")),
    ("cp.async.wait.all", Writes, Text("cp.async.wait_all")),
    ("cp.async.ca.shared.global.*", Writes, Made(|site| copy(site, "ca"))),
    ("cp.async.cg.shared.global.*", Writes, Made(|site| copy(site, "cg"))),
    ("cp.async.bulk.commit.group", Writes, Text("cp.async.bulk.commit_group")),
    ("cp.async.bulk.wait.group*", Writes, Text("cp.async.bulk.wait_group* #0")),
];

/// The registers whose names have an underscore where the intrinsic's has a dot.
const JOINED: [&str; 2] = ["cluster.", "lanemask."];

fn special(site: Site<'_>, stem: &str) -> Option<String> {
    let is_joined = JOINED.iter().any(|start| site.rest.starts_with(start)) || site.rest == ".lo";
    let rest = if is_joined { site.rest.replacen('.', "_", 1) } else { site.rest.into() };
    Some(format!("mov{} $0, %{stem}{rest}", typed('u', *site.callee.result_words.first()?)))
}

/// The values that a special register can have in a kernel.
pub fn range_of(register: &str, kernel: Op<'_>) -> Option<Interval> {
    let (name, axis) = register.split_once('.').unwrap_or((register, "x"));
    let axis = ["x", "y", "z"].iter().position(|&own| own == axis)?;
    let sizes = |attribute| kernel.attr(attribute)?.as_dense_array(kernel.cx, Type::I32);
    let required = sizes("nvvm.reqntid").map(|sizes| sizes.get(axis).copied().unwrap_or(1));
    // Only the product of `maxntid` binds a launch.
    let most_in_all = sizes("nvvm.maxntid")
        .map_or(i64::MAX, |sizes| sizes.iter().fold(1, |all, &size| size.saturating_mul(all)));
    let threads = required.unwrap_or(Vendor::Nvidia.most_threads()[axis].min(most_in_all));
    let blocks = if axis == 0 { i32::MAX.into() } else { 0xFFFF };
    Some(match name {
        "tid" => Interval::new(0, threads - 1),
        "ntid" => Interval::new(required.unwrap_or(1), threads),
        "ctaid" => Interval::new(0, blocks - 1),
        "nctaid" => Interval::new(1, blocks),
        "laneid" => Interval::new(0, 31),
        "warpsize" => Interval::new(32, 32),
        _ => return None,
    })
}

fn shuffle(site: Site<'_>) -> Option<String> {
    let (mode, _) = site.rest.split_once('.')?;
    let tail = if site.results() == 2 { "$0|$1, $3, $4, $5, $2" } else { "$0, $2, $3, $4, $1" };
    Some(format!("shfl.sync.{mode}.b32 {tail}"))
}

fn reduction(site: Site<'_>) -> Option<String> {
    let (operation, ty) = match site.rest {
        "and" | "or" | "xor" => (site.rest, "b32"),
        "umin" | "umax" => (&site.rest[1..], "u32"),
        rest => rest.strip_prefix('f').map_or((rest, "s32"), |rest| (rest, "f32")),
    };
    Some(format!("redux.sync.{operation}.{ty} $0, $1, $2"))
}

fn copy(site: Site<'_>, cache: &str) -> Option<String> {
    let (bytes, read) = site.rest.strip_suffix(".s").map_or((site.rest, ""), |bytes| (bytes, ", $2"));
    Some(format!("cp.async.{cache}.shared.global [$0], [$1], {bytes}{read}"))
}
