//! Asynchronous copies between global and shared memory, and prefetches.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::operands::*;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, IN_PTX, call, selected};
use crate::llvm::{self, POINTER};

enums! {
    CacheModifier = Spelling::Bare("nvvm.load_cache_modifier") => { All "ca", Global "cg", Streaming "cs", LastUse "lu", Volatile "cv" }
    CacheLevel = Spelling::Bare("nvvm.prefetch_cache_level") => { L1 "L1", L2 "L2" }
    Eviction = Spelling::Bare("nvvm.cache_eviction_priority") => {
        Normal "evict_normal", First "evict_first", Last "evict_last", Unchanged "evict_unchanged", NoAllocate "no_allocate",
    }
}

ops! {
    /// Copies 4, 8 or 16 bytes, of which `read` come from the source and the rest are zeros.
    CopyAsync = "nvvm.cp.async.shared.global" {
        operands { target: One(SHARED), source: One(GLOBAL), read: Maybe(I32) }
        props { size: One(Int32), modifier: One(CacheModifier) }
        syntax: "{target}, {source}, {size}, cache =  {modifier}{if read}, {read}{end}{attrs} : {type operands}",
        verify: verify_copy,
        row: &selected(|op, call| {
            let op = CopyAsync(op);
            call.suffix(format_args!("{}.shared.global.{}", op.modifier().word(), op.size()));
            call.suffixes(&[(op.read().is_some(), "s")]);
            Ok(())
        })
        .named("llvm.nvvm.cp.async")
        .needs(Features::SM_80),
    }

    WaitForCopies = "nvvm.cp.async.wait.group" {
        props { pending "n": One(Int32) }
        syntax: "{pending}{attrs}",
        row: &call("(n=i32)").needs(Features::SM_80),
    }

    WaitForBulkCopies = "nvvm.cp.async.bulk.wait_group" {
        props { pending "group": One(Int32), read: Flag(Unit) }
        syntax: "{pending}{attrs}",
        verify: |op: WaitForBulkCopies<'_>| if op.pending() < 0 { Err(op.error("cannot wait for a negative number of groups")) } else { Ok(()) },
        row: &call("(group=i32)").named("llvm.nvvm.cp.async.bulk.wait.group").needs(Features::SM_90).then(|op, call| {
            call.suffixes(&[(WaitForBulkCopies(op).read(), "read")]);
            Ok(())
        }),
    }

    BulkLoad = "nvvm.cp.async.bulk.shared.cluster.global" {
        operands {
            target: One(SHARED_OR_CLUSTER), source: One(GLOBAL), barrier: One(SHARED), size: One(I32),
            multicast: Maybe(I16), hint: Maybe(I64),
        }
        syntax: "{target}, {source}, {barrier}, {size}{if multicast} multicast_mask = {multicast}{end}\
                 {if hint} l2_cache_hint = {hint}{end}{attrs} : {type target}, {type source}",
        verify: verify_bulk_load,
        row: &selected(select_bulk_load).named("llvm.nvvm.cp.async.bulk.global.to.shared").needs(Features::SM_90)
            .also_needs(|op| if space_of(BulkLoad(op).target()) == SHARED_SPACE { Features::PTX_86 } else { Features::empty() }),
    }

    BulkStore = "nvvm.cp.async.bulk.global.shared.cta" {
        operands { target: One(GLOBAL), source: One(SHARED), size: One(I32), hint: Maybe(I64), byte_mask: Maybe(I16) }
        syntax: "{target}, {source}, {size}{if hint} l2_cache_hint = {hint}{end}{if byte_mask} byte_mask = {byte_mask}{end}\
                 {attrs} : {type target}, {type source}",
        row: &selected(select_bulk_store).named("llvm.nvvm.cp.async.bulk.shared.cta.to.global").needs(Features::SM_90)
            .also_needs(|op| BulkStore(op).byte_mask().map_or(Features::empty(), |_| Features::SM_100)),
    }

    BulkCopyInCluster = "nvvm.cp.async.bulk.shared.cluster.shared.cta" {
        operands { target: One(CLUSTER), source: One(SHARED), barrier: One(SHARED), size: One(I32) }
        syntax: "{target}, {source}, {barrier}, {size}{attrs} : {type target}, {type source}",
        row: &selected(|_, call| {
            call.arguments.swap(1, 2);
            Ok(())
        })
        .named("llvm.nvvm.cp.async.bulk.shared.cta.to.cluster")
        .needs(Features::SM_90),
    }

    BulkPrefetch = "nvvm.cp.async.bulk.prefetch" {
        operands { source: One(GLOBAL), size: One(I32), hint: Maybe(I64) }
        syntax: "{source}, {size}{if hint} l2_cache_hint = {hint}{end}{attrs} : {type source}",
        row: &selected(|op, call| {
            call.arguments.truncate(2);
            call.arguments.extend(optional(op.cx, Type::I64, BulkPrefetch(op).hint()));
            Ok(())
        })
        .named("llvm.nvvm.cp.async.bulk.prefetch.L2")
        .needs(Features::SM_90),
    }

    /// Fills shared memory with zeros.
    BulkFill = "nvvm.st.bulk" {
        operands { address: One(GENERIC_OR_SHARED), size: One(I32_OR_I64) }
        props { value "initVal": Defaulted(Int64) }
        syntax: "{address}, size = {size}{if value}, init = {value}{end}{attrs} : {type address}{@fill_size}",
        verify: |op: BulkFill<'_>| if op.value() == 0 { Ok(()) } else { Err(op.error("can only store zeros")) },
        row: &call("(_, _, initVal=i64)").needs(Features::SM_100).then(|op, call| {
            if BulkFill(op).size().ty() == Type::I32 {
                call.arguments[1] = Argument::Cast(BulkFill(op).size(), Type::I64);
            }
            call.suffixes(&[(space_of(BulkFill(op).address()) == SHARED_SPACE, "shared.cta")]);
            Ok(())
        }),
    }

    Prefetch = "nvvm.prefetch" {
        operands { address: One(POINTER), predicate: Maybe(I1) }
        props {
            level "cacheLevel": Maybe(CacheLevel), eviction "evictPriority": Maybe(Eviction),
            tensormap: Flag(Unit), uniform: Flag(Unit), in_parameter "in_param_space": Flag(Unit),
        }
        syntax: "{if level} level =  {level}{if uniform} uniform{end},{end}\
                 {if tensormap} tensormap{if in_parameter} in_param_space{end},{end}{if eviction} evict_priority =  {eviction},{end} \
                 {address}{if predicate}, predicate = {predicate}{end}{attrs} : {type operands}",
        verify: verify_prefetch,
        row: &selected(select_prefetch).also_needs(|op| match Prefetch(op) {
            op if op.eviction().is_some() => Features::SM_80,
            _ => Features::SM_90,
        }),
    }

    /// Prefetches at least 32 bytes, from an address that must be valid.
    PrefetchValid = "nvvm.prefetch.valid_addr" {
        operands { address: One(Is("a generic or global pointer", |cx, ty| points_into(cx, ty, &[GENERIC_SPACE, GLOBAL_SPACE]))) }
        props { level "cacheLevel": One(CacheLevel) }
        syntax: "level = {level}, {address}{attrs} : {type address}",
        verify: |op: PrefetchValid<'_>| if op.level() == CacheLevel::L1 { Ok(()) } else { Err(op.error("can only prefetch into L1")) },
        row: &IN_PTX.needs(Features::SM_90),
        later: &[Later::New],
    }

    StoreAsyncGlobal = "nvvm.store.async.global" {
        operands { address: One(GLOBAL), value: One(Is("i8, i16, i32 or i64", |_, ty| matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64))) }
        props { scope: One(MemoryScope), multimem: Defaulted(Bool), mmio: Defaulted(Bool) }
        syntax: "{address}, {value}{attrs} : {type address}, {type value}",
        verify: verify_store,
        row: &IN_PTX.needs(Features::SM_100),
        later: &[Later::New],
    }

    /// The barrier counts the bytes once they are stored.
    StoreAsyncShared = "nvvm.store.async.shared" {
        operands {
            address: One(CLUSTER),
            value: One(Is("i32, i64 or i128", |cx, ty| ty == Type::I32 || ty == Type::I64 || ty == cx.int_type(128))),
            barrier: One(CLUSTER),
        }
        syntax: "{address}, {value}, mbarrier = {barrier}{attrs} : {type address}, {type value}, {type barrier}",
        row: &IN_PTX.needs(Features::SM_90),
        later: &[Later::New],
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "fill_size", parse: parse_fill_size, print: print_fill_size }];

/// MLIR 22 has only `i64` here, and does not write it.
fn parse_fill_size<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let ty = if p.eat(b',') { p.ty()? } else { Type::I64 };
    op.add_types(BulkFill::SLOT.size, &[ty]);
    Ok(())
}

fn print_fill_size<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    if BulkFill(op).size().ty() == Type::I32 {
        p.text(", i32");
    }
}

fn verify_store(op: StoreAsyncGlobal<'_>) -> Result<()> {
    ensure!(matches!(op.scope(), MemoryScope::Gpu | MemoryScope::System), op, "needs the scope gpu or sys");
    let may_be_mmio = op.scope() == MemoryScope::System && !op.multimem();
    ensure!(!op.mmio() || may_be_mmio, op, "can only have 'mmio' in the scope sys, and without 'multimem'");
    Ok(())
}

fn verify_copy(op: CopyAsync<'_>) -> Result<()> {
    let fits =
        matches!((op.modifier(), op.size()), (CacheModifier::All, 4 | 8 | 16) | (CacheModifier::Global, 16));
    ensure!(fits, op, "copies 4, 8 or 16 bytes with the cache mode ca, or 16 with cg");
    Ok(())
}

fn verify_bulk_load(op: BulkLoad<'_>) -> Result<()> {
    ensure!(
        op.multicast().is_none() || space_of(op.target()) == CLUSTER_SPACE,
        op,
        "can only multicast into cluster memory"
    );
    Ok(())
}

fn select_bulk_load<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let cx = op.cx;
    let op = BulkLoad(op);
    let [mask, has_mask] = optional(cx, Type::I16, op.multicast());
    let [hint, has_hint] = optional(cx, Type::I64, op.hint());
    call.set_arguments([op.target(), op.barrier(), op.source(), op.size()]);
    if space_of(op.target()) == CLUSTER_SPACE {
        call.suffix("cluster");
        call.arguments.extend([mask, hint, has_mask, has_hint]);
    } else {
        call.suffix("cta");
        call.arguments.extend([hint, has_hint]);
    }
    Ok(())
}

fn select_bulk_store<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let op = BulkStore(op);
    call.arguments.truncate(3);
    call.arguments
        .extend(optional(op.cx, Type::I64, op.hint()).into_iter().chain(op.byte_mask().map(Argument::Value)));
    call.suffixes(&[(op.byte_mask().is_some(), "bytemask")]);
    Ok(())
}

fn verify_prefetch(op: Prefetch<'_>) -> Result<()> {
    let space = space_of(op.address());
    ensure!(op.tensormap() != op.level().is_some(), op, "needs either a cache level or 'tensormap'");
    let spaces: &[u32] = match (op.level(), op.eviction()) {
        (None, None) if op.in_parameter() => &[GENERIC_SPACE],
        (None, None) => &[GENERIC_SPACE, CONSTANT_SPACE],
        (Some(CacheLevel::L2), Some(Eviction::Normal | Eviction::Last)) if !op.uniform() => &[GLOBAL_SPACE],
        (_, Some(_)) => bail!(op, "can only have the priority evict_normal or evict_last, and only for L2"),
        (Some(CacheLevel::L1), _) if op.uniform() => &[GENERIC_SPACE],
        _ if op.uniform() => bail!(op, "can only be uniform for L1"),
        _ => &[GENERIC_SPACE, GLOBAL_SPACE, LOCAL_SPACE],
    };
    ensure!(spaces.contains(&space), op, "cannot prefetch this way from address space {space}");
    ensure!(op.predicate().is_none() || op.tensormap(), op, "can only have a predicate with 'tensormap'");
    Ok(())
}

fn select_prefetch<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let cx = op.cx;
    let op = Prefetch(op);
    without_predicate(*op, op.predicate())?;
    let Some(level) = op.level() else {
        let ty = if op.in_parameter() { llvm::pointer(cx, PARAMETER_SPACE) } else { op.address().ty() };
        call.arguments[0] =
            if op.in_parameter() { Argument::Cast(op.address(), ty) } else { call.arguments[0] };
        call.overloads.push(ty);
        call.suffix("tensormap");
        return Ok(());
    };
    call.name.push_str(if op.uniform() { "u" } else { "" });
    let space = space_of(op.address());
    call.suffixes(&[
        (space == GLOBAL_SPACE, "global"),
        (space == LOCAL_SPACE, "local"),
        (true, level.word()),
    ]);
    op.eviction().into_iter().for_each(|eviction| call.suffix(eviction.word().replace('_', ".")));
    Ok(())
}
