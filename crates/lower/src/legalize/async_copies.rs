//! AMD's asynchronous copies and their marks, for an LLVM that has only the copies that it waits for itself.
//!
//! LLVM waits for a copy to LDS before any access that may alias it, and at any fence that releases LDS. So the
//! accesses are told that they do not alias, and such fences are spelt out. Only the program's own waits remain.

use lowtide_dialects::gpu;
use lowtide_ir::def::PropType;
use lowtide_ir::{Attr, Body, Builder, Context, Module, Op, OpDef, OpId, RegionId, Slot, Type};
use lowtide_targets::llvm::{self, AliasDomain, AliasScope, CallingConvention, MmraTag, Ordering};
use lowtide_targets::rocdl::{self, AsyncMark, Stages, WaitAsyncMark, async_stage};
use rustc_hash::FxHashMap;

use super::async_waits::{self, Assumptions};
use crate::WORKGROUP_SPACE;

/// Each asynchronous copy of gfx9 and gfx10, and the one that LLVM 22 has.
static PLAIN_COPIES: [(&OpDef, &OpDef); 3] = [
    (&rocdl::LOAD_ASYNC_TO_LDS, &rocdl::LOAD_TO_LDS),
    (&rocdl::GLOBAL_LOAD_ASYNC_LDS, &rocdl::GLOBAL_LOAD_LDS),
    (&rocdl::BUFFER_LOAD_ASYNC_LDS, &rocdl::BUFFER_LOAD_LDS),
];

/// `s_waitcnt lgkmcnt(0)` on gfx9 and gfx10.
const LDS_IS_IDLE: i64 = 0xC07F;
const FENCED_SPACE: &str = "amdgpu-synchronize-as";

/// What the whole module does.
#[derive(Default)]
struct Survey {
    stages: Stages,
    has_plain_copies: bool,
    calls_may_mark: bool,
}

fn is_kernel(function: Op<'_>) -> bool {
    function.attr(rocdl::KERNEL).or(function.attr(gpu::KERNEL)).is_some()
        || function
            .to::<llvm::Func>()
            .is_some_and(|function| function.convention() == CallingConvention::AmdKernel)
}

pub fn lower(cx: &Context, module: &mut Module) {
    let mut survey = Survey::default();
    let mut in_kernel = false;
    module.op(cx).walk(&mut |op| {
        if op.is::<llvm::Func>() {
            in_kernel = is_kernel(op);
        }
        survey.stages |= async_stage(op.def()).unwrap_or_default();
        survey.has_plain_copies |= PLAIN_COPIES.iter().any(|copies| copies.1 == op.def());
        survey.calls_may_mark |= !in_kernel && op.is::<AsyncMark>();
    });
    lower_inside(cx, &mut module.body, module.root, &survey);
}

fn lower_inside(cx: &Context, body: &mut Body, id: OpId, survey: &Survey) {
    let op = body.op(cx, id);
    let function = op.to::<llvm::Func>().map(|function| (function.body().id, is_kernel(op)));
    let Some(inner) = body.nested_mut(id) else { return };
    match function {
        Some((region, is_kernel)) => {
            let assumed = Assumptions { is_kernel, calls_may_mark: survey.calls_may_mark };
            lower_function(Builder::new(cx, inner), region, survey, assumed);
        }
        None => {
            for member in inner.linked_ops().collect::<Vec<_>>() {
                lower_inside(cx, inner, member, survey);
            }
        }
    }
}

fn lower_function(mut out: Builder<'_>, region: RegionId, survey: &Survey, assumed: Assumptions) {
    let cx = out.cx;
    let body = out.body.region(cx, region);
    let counts: Vec<_> = survey
        .stages
        .iter()
        .flat_map(single_stages)
        .map(|stage| (stage, async_waits::counts(body, stage, assumed)))
        .collect();
    let ops: Vec<_> = body.blocks().flat_map(|block| block.ops()).map(|op| op.id).collect();
    let has_copies = ops.iter().any(|&id| async_stage(out.body.op(cx, id).def()) == Some(Stages::BUFFER));
    // LLVM's waits for plain copies cannot be told apart from those for ours, so with both they all stay.
    let scope = (has_copies && !survey.has_plain_copies).then(|| scope_of_copies(cx));
    for id in ops {
        let op = out.body.op(cx, id);
        out.loc = op.loc();
        if op.is::<AsyncMark>() {
            out.body.unlink_op(id);
        } else if op.is::<WaitAsyncMark>() {
            out.move_before(id);
            wait(&mut out, id, &counts);
            out.body.unlink_op(id);
        } else if let Some(&(_, plain)) = PLAIN_COPIES.iter().find(|copies| copies.0 == op.def()) {
            out.move_before(id);
            copy(&mut out, id, plain, scope);
            out.body.unlink_op(id);
        } else if let Some(scope) = scope {
            out.move_before(id);
            stop_waiting(&mut out, id, scope);
        }
    }
}

/// Iterating over flags gives `ALL` in one piece.
fn single_stages(stages: Stages) -> impl Iterator<Item = Stages> {
    (0..Stages::ALL.bits().count_ones())
        .map(|bit| Stages::from_bits_retain(1 << bit))
        .filter(move |&stage| stages.contains(stage))
}

fn scope_of_copies(cx: &Context) -> Attr {
    let name = Some(cx.string("lowtide.async_copies"));
    let domain =
        AliasDomain::build(cx).set_attr(AliasDomain::SLOT.id, Some(cx.string("lowtide.async"))).finish();
    AliasScope::build(cx)
        .set_attr(AliasScope::SLOT.id, name)
        .set_attr(AliasScope::SLOT.domain, Some(domain))
        .finish()
}

fn add_scope<K: PropType>(out: &mut Builder<'_>, id: OpId, scope: Attr) {
    let op = out.body.op(out.cx, id);
    let Some(slot) = op.def().slot_of::<K>() else { return };
    let scopes = op.prop(slot).and_then(|scopes| scopes.as_array(out.cx)).unwrap_or_default();
    out.body.set_prop(id, slot, Some(out.cx.array(&[scopes, &[scope]].concat())));
}

fn fence(out: &mut Builder<'_>, ordering: Ordering, scope: &str) -> OpId {
    let slot = llvm::Fence::SLOT;
    let scope = out.cx.name(scope);
    out.op(llvm::Fence::def()).set(slot.ordering, ordering).set(slot.syncscope, scope).emit()
}

/// Keeps accesses on their side of this place, which the false promise about aliasing would not. It is no instruction.
fn keep_order(out: &mut Builder<'_>) {
    fence(out, Ordering::AcqRel, "singlethread");
}

fn wait_on(out: &mut Builder<'_>, def: &'static OpDef, ty: Type, immediate: i64) {
    let immediate = out.cx.int(ty, immediate);
    out.op(def).set_attr(Slot::Prop(0), Some(immediate)).emit();
}

fn wait(out: &mut Builder<'_>, id: OpId, counts: &[(Stages, FxHashMap<OpId, u8>)]) {
    let count = |stages: Stages| {
        let on_counter = counts.iter().filter(|(stage, _)| stages.contains(*stage));
        on_counter.filter_map(|(_, counts)| counts.get(&id)).min().map(|&count| i64::from(count))
    };
    if let Some(count) = count(Stages::BUFFER) {
        // `vmcnt` is in two fields. The other counters are at their highest, which waits for nothing.
        wait_on(out, &rocdl::S_WAITCNT, Type::I32, count >> 4 << 14 | 0x3F70 | count & 15);
        keep_order(out);
    }
    if let Some(count) = count(Stages::LOAD | Stages::MULTICAST | Stages::STORE) {
        wait_on(out, &rocdl::S_WAIT_ASYNCCNT, Type::I16, count);
    }
    if let Some(count) = count(Stages::TENSOR) {
        wait_on(out, &rocdl::S_WAIT_TENSORCNT, Type::I16, count);
    }
}

fn copy(out: &mut Builder<'_>, id: OpId, plain: &'static OpDef, scope: Option<Attr>) {
    let op = out.body.op(out.cx, id);
    let mut earlier =
        std::iter::successors(op.previous(), |op| op.previous()).filter(|op| op.touches_memory());
    let is_in_order = earlier.next().is_some_and(|op| op.def() == plain || op.is::<llvm::Fence>());
    let attrs = op.attr_dict();
    let mut operands = op.operands().ids.to_vec();
    let mut props = op.props().to_vec();
    if props.len() > plain.props.len() {
        let policy = props.remove(0).expect("the cache policy is required");
        operands.push(llvm::Constant::build(out, Type::I32, policy));
    }
    if scope.is_some() && !is_in_order {
        keep_order(out);
    }
    let copy = out.op(plain).operands(&operands).props(&props).attrs(attrs).emit();
    scope.into_iter().for_each(|scope| add_scope::<llvm::AliasScopes>(out, copy, scope));
}

/// Keeps LLVM from waiting for the copies at this op.
fn stop_waiting(out: &mut Builder<'_>, id: OpId, scope: Attr) {
    let cx = out.cx;
    let op = out.body.op(cx, id);
    if op.is::<rocdl::Barrier>() {
        let release = fence(out, Ordering::Release, "workgroup");
        out.op(rocdl::SBarrier::def()).emit();
        fence(out, Ordering::Acquire, "workgroup");
        out.body.unlink_op(id);
        out.move_before(release);
        spell_out_release(out, release);
    } else if let Some(fence) = op.to::<llvm::Fence>() {
        if fence.ordering() != Ordering::Acquire && fence.syncscope() == Some(cx.name("workgroup")) {
            spell_out_release(out, id);
        }
    } else if op.operands().types().any(|ty| matches!(llvm::address_space(cx, ty), Some(0 | WORKGROUP_SPACE)))
    {
        add_scope::<llvm::NoAliasScopes>(out, id, scope);
    }
}

/// Takes LDS out of what a workgroup's fence covers, and puts the wait that it needs there ahead of it.
fn spell_out_release(out: &mut Builder<'_>, id: OpId) {
    let cx = out.cx;
    let tag = |space: &str| {
        let tag = MmraTag::build(cx).set(MmraTag::SLOT.prefix, cx.name(FENCED_SPACE));
        tag.set(MmraTag::SLOT.suffix, cx.name(space)).finish()
    };
    let given = out.body.op(cx, id).attr("llvm.mmra");
    let mut tags = given.map_or(Vec::new(), |given| given.as_array(cx).map_or(vec![given], Vec::from));
    let names_global = tags.contains(&tag("global"));
    let names_local = tags.contains(&tag("local"));
    if names_global && !names_local {
        return;
    }
    wait_on(out, &rocdl::S_WAITCNT, Type::I32, LDS_IS_IDLE);
    if names_local && !names_global {
        return out.body.set_prop(id, llvm::Fence::SLOT.syncscope, Some(cx.string("wavefront")));
    }
    tags.retain(|&other| other != tag("global") && other != tag("local"));
    tags.push(tag("global"));
    out.body.set_attr(cx, id, "llvm.mmra", Some(cx.array(&tags)));
}
