//! Fences, clusters, and the control of a running block.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type};

use super::operands::*;
use crate::chips::Features;
use crate::intrinsic::{Call, Intrinsic, call, selected};

enums! {
    Proxy = Spelling::Bracketed("nvvm.proxy_kind") => {
        Alias "alias", Async "async", AsyncGlobal "async.global", AsyncShared "async.shared", TensorMap "tensormap",
        Generic "generic",
    }
    SharedSpace = Spelling::Bracketed("nvvm.shared_space") => { Block "cta", Cluster "cluster" }
    MemoryOrder = Spelling::Bracketed("nvvm.mem_order") => {
        Weak "weak", Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel", SeqCst "sc",
        Mmio "mmio", Volatile "volatile",
    }
    GridAction = Spelling::Bare("nvvm.grid_dep_action") => { Wait "wait", LaunchDependents "launch_dependents" }
    RegisterAction = Spelling::Bare("nvvm.action") => { Increase "increase", Decrease "decrease" }
    CancelQuery = Spelling::Bare("nvvm.cluster_launch_control_query_type") => {
        IsCanceled "is_canceled", X "get_first_cta_id_x", Y "get_first_cta_id_y", Z "get_first_cta_id_z",
    }
}

const NO_ARGUMENTS: Intrinsic = call("()");
const IN_CLUSTER: Intrinsic = selected(add_aligned).needs(Features::SM_90);

ops! {
    /// An instruction with nothing to it but its name.
    Signal: Intrinsic = [
        BREAKPOINT = "nvvm.breakpoint", NO_ARGUMENTS.named("llvm.debugtrap");
        EXIT = "nvvm.exit", NO_ARGUMENTS;
        FENCE_SC_CLUSTER = "nvvm.fence.sc.cluster", NO_ARGUMENTS.needs(Features::SM_90);
        FENCE_MBARRIER_INIT = "nvvm.fence.mbarrier.init",
            NO_ARGUMENTS.named("llvm.nvvm.fence.mbarrier_init.release.cluster").needs(Features::SM_90);
        CP_ASYNC_COMMIT_GROUP = "nvvm.cp.async.commit.group", NO_ARGUMENTS.needs(Features::SM_80);
        CP_ASYNC_BULK_COMMIT_GROUP = "nvvm.cp.async.bulk.commit.group", NO_ARGUMENTS.needs(Features::SM_90);
        WGMMA_FENCE = "nvvm.wgmma.fence.aligned",
            NO_ARGUMENTS.named("llvm.nvvm.wgmma.fence.sync.aligned").needs(Features::SM_90A);
        WGMMA_COMMIT_GROUP = "nvvm.wgmma.commit.group.sync.aligned",
            NO_ARGUMENTS.named("llvm.nvvm.wgmma.commit_group.sync.aligned").needs(Features::SM_90A);
    ] {
        syntax: "{attrs}",
    }

    ClusterBarrier: Intrinsic = [
        CLUSTER_ARRIVE = "nvvm.cluster.arrive", IN_CLUSTER.named("llvm.nvvm.barrier.cluster.arrive");
        CLUSTER_ARRIVE_RELAXED = "nvvm.cluster.arrive.relaxed", IN_CLUSTER.named("llvm.nvvm.barrier.cluster.arrive.relaxed");
        CLUSTER_WAIT = "nvvm.cluster.wait", IN_CLUSTER.named("llvm.nvvm.barrier.cluster.wait");
    ] {
        props { aligned: Flag(Unit) }
        syntax: "{attrs}",
    }

    /// Counts the thread in at a barrier, and does not wait.
    BarrierArrive = "nvvm.barrier.arrive" {
        operands { id: Maybe(I32), threads: One(I32) }
        props { aligned: Implied(Bool, true) }
        syntax: "{if id} id = {id}{end} number_of_threads = {threads}{attrs}",
        row: &selected(|op, call| {
            if BarrierArrive(op).id().is_none() {
                call.arguments.insert(0, number(op.cx, Type::I32, 0));
            }
            call.suffixes(&[(BarrierArrive(op).aligned(), "aligned"), (true, "count")]);
            Ok(())
        })
        .named("llvm.nvvm.barrier.cta.arrive"),
        later_props: &[aligned],
    }

    MemoryBarrier = "nvvm.memory.barrier" {
        props { scope: One(MemoryScope) }
        syntax: "{scope}{attrs}",
        row: &selected(select_memory_barrier).named("llvm.nvvm").also_needs(|op| scope_needs(MemoryBarrier(op).scope())),
    }

    FenceProxy = "nvvm.fence.proxy" {
        props { kind: One(Proxy), space: Maybe(SharedSpace) }
        syntax: "{attrs}",
        verify: verify_fence_proxy,
        row: &selected(|op, call| {
            call.suffix(FenceProxy(op).kind().word());
            call.name.extend(FenceProxy(op).space().into_iter().flat_map(|given| ["_", given.word()]));
            Ok(())
        })
        .also_needs(|op| if FenceProxy(op).kind() == Proxy::Alias { Features::empty() } else { Features::SM_90 }),
        later: &[Later::Syntax("{kind}{attrs}")],
    }

    FenceProxyAcquire = "nvvm.fence.proxy.acquire" {
        operands { address: One(GENERIC), size: One(I32) }
        props { scope: One(MemoryScope), from "fromProxy": Defaulted(Proxy, Proxy::Generic), to "toProxy": Defaulted(Proxy, Proxy::TensorMap) }
        syntax: "{scope} {address}, {size}{if from} from_proxy = {from}{end}{if to} to_proxy = {to}{end}{attrs}",
        verify: |op: FenceProxyAcquire<'_>| from_generic_to(*op, op.from(), op.to(), Proxy::TensorMap),
        row: &call("(p0, i32!)").then(|op, call| add_scope(call, FenceProxyAcquire(op).scope()))
            .named("llvm.nvvm.fence.proxy.tensormap_generic.acquire").needs(Features::SM_90.union(Features::PTX_83)),
    }

    FenceProxyRelease = "nvvm.fence.proxy.release" {
        props { scope: One(MemoryScope), from "fromProxy": Defaulted(Proxy, Proxy::Generic), to "toProxy": Defaulted(Proxy, Proxy::TensorMap) }
        syntax: "{scope}{if from} from_proxy = {from}{end}{if to} to_proxy = {to}{end}{attrs}",
        verify: |op: FenceProxyRelease<'_>| from_generic_to(*op, op.from(), op.to(), Proxy::TensorMap),
        row: &selected(|op, call| add_scope(call, FenceProxyRelease(op).scope()))
            .named("llvm.nvvm.fence.proxy.tensormap_generic.release").needs(Features::SM_90.union(Features::PTX_83)),
    }

    /// A fence that orders shared memory only.
    RestrictedFence = "nvvm.fence.sync_restrict" {
        props { order: One(MemoryOrder) }
        syntax: "{attrs}",
        verify: |op: RestrictedFence<'_>| acquires_or_releases(*op, op.order()),
        row: &selected(|op, call| add_restriction(call, RestrictedFence(op).order())).named("llvm.nvvm.fence").needs(RESTRICTED),
        later: &[Later::Syntax("{order}{attrs}")],
    }

    RestrictedProxyFence = "nvvm.fence.proxy.sync_restrict" {
        props { order: One(MemoryOrder), from "fromProxy": Defaulted(Proxy, Proxy::Generic), to "toProxy": Defaulted(Proxy, Proxy::Async) }
        syntax: "{attrs}",
        verify: |op: RestrictedProxyFence<'_>| acquires_or_releases(*op, op.order()).and(from_generic_to(*op, op.from(), op.to(), Proxy::Async)),
        row: &selected(|op, call| add_restriction(call, RestrictedProxyFence(op).order()))
            .named("llvm.nvvm.fence.proxy.async_generic").needs(RESTRICTED),
        later: &[Later::Syntax("{order}{attrs}")],
    }

    GridDependency = "nvvm.griddepcontrol" {
        props { kind: One(GridAction) }
        syntax: " {kind}{attrs}",
        row: &selected(|op, call| {
            call.suffix(GridDependency(op).kind().word().replace('_', "."));
            Ok(())
        })
        .needs(Features::SM_90),
    }

    SetMaxRegisters = "nvvm.setmaxregister" {
        props { count "regCount": One(Int32), action: One(RegisterAction) }
        syntax: " {action} {count}{attrs}",
        verify: verify_register_count,
        row: &call("(regCount=i32)").named("llvm.nvvm.setmaxnreg").needs(Features::ANY_90A).then(|op, call| {
            call.suffix(format_args!("{}.sync.aligned.u32", &SetMaxRegisters(op).action().word()[..3]));
            Ok(())
        }),
    }

    Sleep = "nvvm.nanosleep" {
        operands { nanoseconds: One(I32) }
        syntax: "{attrs} {nanoseconds}",
        row: &call("(i32)"),
    }

    /// Triggers one performance event, or those of a mask.
    PerformanceEvent = "nvvm.pmevent" {
        props { mask "maskedEventId": Maybe(Int16), id "eventId": Maybe(Int32) }
        syntax: "{attrs}{if id} id = {id}{end}{if mask} mask = {mask}{end}",
        verify: verify_event,
        row: &selected(|op, call| {
            let op = PerformanceEvent(op);
            call.arguments.push(number(op.cx, Type::I16, op.mask().unwrap_or_else(|| 1 << op.id().unwrap_or(0))));
            Ok(())
        })
        .named("llvm.nvvm.pm.event.mask"),
    }

    /// The address that a shared variable has in another block of the cluster.
    MapAddress = "nvvm.mapa" {
        operands { address: One(GENERIC_OR_SHARED), block: One(I32) }
        results { result: One(Derived(address, |cx, ty| {
            Some(if points_into(cx, ty, &[SHARED_SPACE]) { crate::llvm::pointer(cx, CLUSTER_SPACE) } else { ty })
        })) }
        syntax: "{address}, {block}{attrs} : {type address} -> {type result}",
        row: &selected(|op, call| {
            call.suffixes(&[(space_of(MapAddress(op).address()) == SHARED_SPACE, "shared.cluster")]);
            Ok(())
        })
        .needs(Features::SM_90),
    }

    TryCancel = "nvvm.clusterlaunchcontrol.try.cancel" {
        operands { response: One(SHARED), barrier: One(SHARED) }
        props { multicast: Flag(Unit) }
        syntax: "{if multicast} multicast,{end} {response}, {barrier}{attrs}",
        row: &selected(|op, call| {
            call.suffixes(&[(TryCancel(op).multicast(), "multicast"), (true, "shared")]);
            Ok(())
        })
        .named("llvm.nvvm.clusterlaunchcontrol.try_cancel.async")
        .needs(Features::SM_100)
        .also_needs(|op| if TryCancel(op).multicast() { Features::ANY_100A } else { Features::empty() }),
    }

    QueryCancel = "nvvm.clusterlaunchcontrol.query.cancel" {
        operands { response: One(Built(|cx| cx.int_type(128))) }
        props { query "query_type": One(CancelQuery) }
        results { result: One(SIGNLESS_INT) }
        syntax: "query =  {query}, {response}{attrs} : {type result}",
        verify: |op: QueryCancel<'_>| super::warp::has_result(*op, if op.query() == CancelQuery::IsCanceled { Type::I1 } else { Type::I32 }),
        row: &selected(|op, call| {
            call.suffix(QueryCancel(op).query().word().replace("cta_id_", "ctaid."));
            Ok(())
        })
        .named("llvm.nvvm.clusterlaunchcontrol.query_cancel")
        .needs(Features::SM_100),
    }
}

const RESTRICTED: Features = Features::SM_90.union(Features::PTX_86);

pub(super) fn scope_needs(scope: MemoryScope) -> Features {
    if scope == MemoryScope::Cluster { Features::SM_90 } else { Features::empty() }
}

fn add_aligned<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffixes(&[(ClusterBarrier(op).aligned(), "aligned")]);
    Ok(())
}

fn add_scope(call: &mut Call<'_>, scope: MemoryScope) -> Result<()> {
    call.suffix(scope.word());
    Ok(())
}

fn add_restriction(call: &mut Call<'_>, order: MemoryOrder) -> Result<()> {
    let space = if order == MemoryOrder::Acquire { "cluster" } else { "cta" };
    call.suffix(format_args!("{}.sync_restrict.space.{space}.scope.cluster", order.word()));
    Ok(())
}

fn select_memory_barrier<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffix(match MemoryBarrier(op).scope() {
        MemoryScope::Block => "membar.cta",
        MemoryScope::Cluster => "fence.sc.cluster",
        MemoryScope::Gpu => "membar.gl",
        MemoryScope::System => "membar.sys",
    });
    Ok(())
}

fn verify_fence_proxy(op: FenceProxy<'_>) -> Result<()> {
    ensure!(
        !matches!(op.kind(), Proxy::TensorMap | Proxy::Generic),
        op,
        "cannot be of the kind {}",
        op.kind().word()
    );
    ensure!(
        (op.kind() == Proxy::AsyncShared) == op.space().is_some(),
        op,
        "needs a space if it is async.shared, and only then"
    );
    Ok(())
}

fn from_generic_to(op: Op<'_>, from: Proxy, to: Proxy, wanted: Proxy) -> Result<()> {
    ensure!(
        from == Proxy::Generic && to == wanted,
        op,
        "can only go from the generic proxy to the {} proxy",
        wanted.word()
    );
    Ok(())
}

fn acquires_or_releases(op: Op<'_>, order: MemoryOrder) -> Result<()> {
    ensure!(matches!(order, MemoryOrder::Acquire | MemoryOrder::Release), op, "can only acquire or release");
    Ok(())
}

fn verify_register_count(op: SetMaxRegisters<'_>) -> Result<()> {
    ensure!(
        op.count() % 8 == 0 && (24..=256).contains(&op.count()),
        op,
        "needs a multiple of 8 from 24 to 256"
    );
    Ok(())
}

fn verify_event(op: PerformanceEvent<'_>) -> Result<()> {
    ensure!(op.id().is_some() != op.mask().is_some(), op, "needs either an id or a mask");
    ensure!(op.id().is_none_or(|id| (0..16).contains(&id)), op, "needs an id from 0 to 15");
    Ok(())
}
