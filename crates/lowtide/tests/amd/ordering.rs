//! Fences and atomics must have LLVM's cache bits, write-backs and invalidations, and wait for all that LLVM does.

use std::collections::{BTreeMap, BTreeSet};

use lowtide::Backend;

use crate::assembly;

const SCOPES: [&str; 7] =
    ["singlethread", "wavefront", "workgroup", "agent", "", "workgroup-one-as", "agent-one-as"];

/// Each uses `%p`, in its address space, and gives `%result`.
fn cases() -> Vec<(u8, String)> {
    let mut all = Vec::new();
    let idle = "\n%result = llvm.mlir.constant(1 : i32) : i32";
    for scope in
        SCOPES.map(|scope| if scope.is_empty() { String::new() } else { format!("syncscope(\"{scope}\")") })
    {
        for ordering in ["monotonic", "acquire", "release", "acq_rel", "seq_cst"] {
            let how = format!("{scope} {ordering}");
            all.extend((ordering != "monotonic").then(|| (1, format!("llvm.fence {how}{idle}"))));
            for space in [0, 1, 3] {
                let pointer = format!("!llvm.ptr<{space}>");
                let update = format!("llvm.atomicrmw add %p, %thread {how} : {pointer}, i32");
                let load =
                    format!("%result = llvm.load %p atomic {how} {{alignment = 4}} : {pointer} -> i32");
                let store =
                    format!("llvm.store %thread, %p atomic {how} {{alignment = 4}} : i32, {pointer}{idle}");
                let ops = [
                    Some(format!("%result = {update}")),
                    (space == 1).then(|| format!("%unused = {update}{idle}")),
                    (!ordering.contains("rel")).then_some(load),
                    (!ordering.contains("acq")).then_some(store),
                ];
                all.extend(ops.into_iter().flatten().map(|op| (space, op)));
            }
        }
    }
    for (before, after) in [("volatile", ""), ("", "{nontemporal}")] {
        all.push((1, format!("%result = llvm.load {before} %p {after} : !llvm.ptr<1> -> i32")));
        all.push((1, format!("llvm.store {before} %thread, %p {after} : i32, !llvm.ptr<1>{idle}")));
    }
    all
}

/// An access of each kind is outstanding at the op, and a load of 16 bits comes after it.
fn kernel(number: usize, space: u8, op: &str) -> String {
    let own = |name, space| {
        format!(
            "%{name} = llvm.getelementptr %{name}0[%thread] : (!llvm.ptr<{space}>, i32) -> !llvm.ptr<{space}>, i32"
        )
    };
    let addresses = [own("p", space), own("a", 1), own("b", 1), own("c", 1), own("lds", 3)].join("\n");
    format!(
        "llvm.func @k{number}(%p0: !llvm.ptr<{space}>, %a0: !llvm.ptr<1>, %b0: !llvm.ptr<1>, %c0: !llvm.ptr<1>, %lds0: !llvm.ptr<3>)
             attributes {{rocdl.kernel}} {{
           %thread = rocdl.workitem.id.x : i32\n{addresses}
           %early = llvm.load %a : !llvm.ptr<1> -> i32\nrocdl.sched.barrier 0
           llvm.store %thread, %b : i32, !llvm.ptr<1>\nrocdl.sched.barrier 0
           llvm.store %thread, %lds : i32, !llvm.ptr<3>\nrocdl.sched.barrier 0
           {op}\nrocdl.sched.barrier 0
           %late = llvm.load %c : !llvm.ptr<1> -> i16\nrocdl.sched.barrier 0
           %wide = llvm.zext %late : i16 to i32
           %sum = llvm.mul %early, %wide : i32
           %total = llvm.mul %sum, %result : i32
           llvm.store %total, %a : i32, !llvm.ptr<1>
           llvm.return
         }}\n"
    )
}

/// An access or a cache's instruction, with the numbers of the earlier ones that may not be over.
type Event = (String, BTreeSet<usize>);

/// Those of a kernel, up to its load of 16 bits.
fn events(code: &str, chip: &str) -> Vec<Event> {
    let mut events = Vec::new();
    let mut counters = BTreeMap::<&str, Vec<usize>>::new();
    let stores = if chip == "gfx942" { "vmcnt" } else { "vscnt" };
    for line in code.lines() {
        let words: Vec<_> = line.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        let Some((&name, operands)) = words.split_first() else { continue };
        let number = |text: &str| {
            text.strip_prefix("0x").map_or(text.parse(), |digits| usize::from_str_radix(digits, 16)).unwrap()
        };
        let last = || number(operands[operands.len() - 1]);
        let limits = match name {
            "s_waitcnt" => operands
                .iter()
                .filter_map(|count| count.strip_suffix(')')?.split_once('('))
                .map(|(name, count)| (name, number(count)))
                .collect(),
            "s_wait_loadcnt" => vec![("vmcnt", last())],
            "s_wait_storecnt" | "s_waitcnt_vscnt" => vec![("vscnt", last())],
            "s_wait_dscnt" => vec![("lgkmcnt", last())],
            "s_wait_loadcnt_dscnt" => vec![("vmcnt", last() >> 8), ("lgkmcnt", last() & 63)],
            "s_wait_storecnt_dscnt" => vec![("vscnt", last() >> 8), ("lgkmcnt", last() & 63)],
            _ => Vec::new(),
        };
        for (counter, limit) in limits {
            let queue = counters.entry(counter).or_default();
            queue.drain(..queue.len().saturating_sub(limit));
        }
        let space = name.split('_').next().unwrap();
        if !["global", "flat", "buffer", "ds"].contains(&space) {
            continue;
        }
        let is_bit = |word: &&str| {
            ["sc0", "sc1", "nt", "glc", "slc", "dlc", "th:", "scope:"].iter().any(|bit| word.starts_with(bit))
        };
        let bits: Vec<_> = operands.iter().copied().filter(is_bit).collect();
        let is_last = name.ends_with("16") || name.ends_with("short");
        let text = if is_last { "the next load".into() } else { format!("{name} {}", bits.join(" ")) };
        events.push((text, counters.values().flatten().copied().collect()));
        if is_last {
            return events;
        }
        let gives = name.contains("load")
            || name.contains("atomic") && bits.iter().any(|bit| *bit == "glc" || bit.contains("RETURN"));
        let own = [
            (space != "ds" && !name.contains("inv")).then_some(if gives { "vmcnt" } else { stores }),
            (space == "ds" || space == "flat").then_some("lgkmcnt"),
        ];
        own.into_iter()
            .flatten()
            .for_each(|counter| counters.entry(counter).or_default().push(events.len() - 1));
    }
    panic!("the last load is missing from\n{code}")
}

#[test]
fn each_ordering_and_scope_has_llvms_sequence() {
    let cases = cases();
    let kernels: String =
        cases.iter().enumerate().map(|(number, (space, op))| kernel(number, *space, op)).collect();
    let module = format!("gpu.module @m {{\n{kernels}}}");
    let mut faults = Vec::new();
    for chip in ["gfx942", "gfx1100", "gfx1201"] {
        let [ours, theirs] = [Backend::Native, Backend::Llvm].map(|backend| {
            assembly(&module, chip, backend)
                .split(",@function")
                .skip(1)
                .map(|code| events(code, chip))
                .collect::<Vec<_>>()
        });
        assert_eq!([ours.len(), theirs.len()], [cases.len(); 2]);
        for ((ours, theirs), (_, op)) in ours.iter().zip(&theirs).zip(&cases) {
            let is_as_strict =
                |(ours, theirs): (&Event, &Event)| ours.0 == theirs.0 && ours.1.is_subset(&theirs.1);
            if ours.len() != theirs.len() || !ours.iter().zip(theirs).all(is_as_strict) {
                faults.push(format!(
                    "{chip}: {}\n  {:?}\n  {:?}",
                    op.lines().next().unwrap(),
                    &ours[3..],
                    &theirs[3..]
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
