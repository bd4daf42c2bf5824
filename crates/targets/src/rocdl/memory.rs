//! Buffer accesses, loads that transpose or go straight to workgroup memory, and prefetches.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Slot, Type};

use super::CachePolicy;
use super::signatures::{fits_signature, gfx950, gfx1250};
use crate::chips::Features;
use crate::intrinsic::{Argument, Intrinsic, call};
use crate::llvm::intr::values;
use crate::llvm::{AliasScopes, NoAliasScopes, POINTER, TbaaTags, VALUE};

/// Required `i32` properties, the cache policy after a `;`, and those that say what an access may alias.
macro_rules! access_props {
    ($($name:ident),* $(; $policy:ident)?) => {
        &[
            $(PropDef::new::<Int32>(stringify!($name), Presence::One),)*
            $(PropDef::new::<CachePolicy>(stringify!($policy), Presence::One),)?
            PropDef::new::<AliasScopes>("alias_scopes", Presence::Maybe),
            PropDef::new::<NoAliasScopes>("noalias_scopes", Presence::Maybe),
            PropDef::new::<TbaaTags>("tbaa", Presence::Maybe),
        ]
    };
}

/// LLVM gives back the old value, whether or not the op does.
const fn update(signature: &'static str) -> Intrinsic {
    call(signature).then(|op, call| {
        call.result = Some(op.operands().at(0).ty());
        Ok(())
    })
}

/// What a chip needs to add the op's first operand to memory through a buffer.
pub fn adds_floats(op: Op<'_>) -> Features {
    match op.operands().at(0).ty().element(op.cx) {
        Type::F16 => Features::BUFFER_ADD_F16,
        Type::BF16 => Features::BUFFER_ADD_BF16,
        Type::F64 => Features::BUFFER_ADD_F64,
        _ => Features::BUFFER_ADD_F32,
    }
}

/// The same for a maximum.
pub fn compares_floats(op: Op<'_>) -> Features {
    if op.operands().at(0).ty() == Type::F64 { Features::BUFFER_MAX_F64 } else { Features::GFX10 }
}

const UPDATE: Intrinsic = update("_(T, p8, i32, i32, i32!)");
const WORDS_UPDATE: Intrinsic = update("_(T, v4i32, i32, i32, i32!)");
const LIKE_RESULT: Constraint = SameAs(Slot::Result(0));
const READ: &[ValueDef] = values![buffer: VALUE, offset: I32, scalar_offset: I32, policy: I32];
const EXCHANGE: &[ValueDef] = values![value: LIKE_RESULT, expected: LIKE_RESULT, buffer: VALUE, offset: I32, scalar_offset: I32, policy: I32];
const A_RESULT: &[ValueDef] = values![result: VALUE];
const WITH_RESULT: &str = "{operands}{attrs} : {type result}{@signature_types}";
const OLD_VALUE: &[ValueDef] =
    &[ValueDef { arity: Arity::Maybe, ..ValueDef::one("result", SameAs(Slot::Operand(0))) }];

/// Later releases make the last operand, the cache policy, a property.
const fn policy_at(position: u8) -> Later {
    Later::Immediate("aux", position, CachePolicy::KIND)
}

const LATER_READ: &[Later] = &[
    policy_at(3),
    Later::Syntax("{buffer}, {offset}, {scalar_offset}, {aux}{attrs} : {type result}{@signature_types}"),
];
const LATER_WRITE: &[Later] = &[
    policy_at(4),
    Later::Syntax(
        "{value}, {buffer}, {offset}, {scalar_offset}, {aux}{attrs} : {type value}{@signature_types}",
    ),
    Later::NamedResult,
];
const LATER_EXCHANGE: &[Later] = &[
    policy_at(5),
    Later::Syntax(
        "{value}, {expected}, {buffer}, {offset}, {scalar_offset}, {aux}{attrs} : {type result}{@signature_types}",
    ),
    Later::Syntax(
        "{attrs}({value}, {expected}, {buffer}, {offset}, {scalar_offset}, {aux}) : {type result}, {type buffer}",
    ),
];
const LATER_TO_LDS: &[Later] = &[
    policy_at(6),
    Later::Syntax(
        "{source}, {target}, {size}, {offset}, {scalar_offset}, {constant_offset}, {aux}{attrs}{@signature_types}",
    ),
];
const PREFETCH: &[Later] =
    &[Later::Label("cachePolicy", "scope"), Later::Syntax("{address}, {scope}{attrs} : {type address}")];
const WITH_SIZE: &str = "{source}, {target}, {size}, {offset}, {aux}{attrs} : {type source}, {type target}";
const NEW: &[Later] = &[Later::New];
const ASYNC: Intrinsic = gfx1250("(p1, p3, offset=i32, aux=i32)");
const MULTICAST: Intrinsic = gfx1250("(p1, p3, offset=i32, cpol=i32, i32)");
const TO_WORKGROUPS: &[ValueDef] = values![source: POINTER, target: POINTER, workgroups: I32];
const WITH_WORKGROUPS: &str =
    "{source}, {target}, {offset}, {cpol}, {workgroups}{attrs} : {type source}, {type target}";
/// The hardware has no use for the fifth group of descriptor words, and LLVM 22 does not take it.
const TENSOR: Intrinsic = gfx1250("(v4i32, v8i32, v4i32, v4i32, cachePolicy=i32, ...)").then(|_, call| {
    call.arguments.truncate(5);
    Ok(())
});
const WITH_TWO_GROUPS: &str = "{attrs} {operands} cachepolicy {policy} : {type first}, {type second}";
const FLAT_TENSOR: Intrinsic = gfx1250("(v4i32, v8i32, cachePolicy=i32)");
const TWO_GROUPS: &[ValueDef] = values![first: VALUE, second: VALUE];

ops! {
    /// Makes the descriptor of a buffer, or a pointer that carries one.
    MakeBuffer = "rocdl.make.buffer.rsrc" {
        operands { base: One(POINTER), stride: One(I16), records: One(SIGNLESS_INT), flags: One(I32) }
        results { result: One(POINTER) }
        syntax: "{operands}{attrs} : {@llvm_pointer base}{@count_type records} to {@llvm_pointer result}",
        effects: PURE,
        row: &call("R(P, i16, _, i32)").then(|op, call| {
            call.arguments[2] = Argument::Cast(op.operands().at(2), Type::I64);
            Ok(())
        }),
    }

    /// Outside the buffer a read gives zero and a write does nothing.
    BufferAccess: Intrinsic = [
        BUFFER_LOAD = "rocdl.raw.ptr.buffer.load", call("T(p8, i32, i32, i32!)"),
            operands: READ, results: A_RESULT, syntax: WITH_RESULT, props: access_props![], later: LATER_READ;
        BUFFER_STORE = "rocdl.raw.ptr.buffer.store", call("(T, p8, i32, i32, i32!)"), props: access_props![];
        BUFFER_FADD = "rocdl.raw.ptr.buffer.atomic.fadd", UPDATE.also_needs(adds_floats), props: access_props![], results: OLD_VALUE, result_layout: Layout::Variable(0);
        BUFFER_FMAX = "rocdl.raw.ptr.buffer.atomic.fmax", UPDATE.also_needs(compares_floats), props: access_props![], results: OLD_VALUE, result_layout: Layout::Variable(0);
        BUFFER_SMAX = "rocdl.raw.ptr.buffer.atomic.smax", UPDATE, props: access_props![], results: OLD_VALUE, result_layout: Layout::Variable(0);
        BUFFER_UMIN = "rocdl.raw.ptr.buffer.atomic.umin", UPDATE, props: access_props![], results: OLD_VALUE, result_layout: Layout::Variable(0);
        BUFFER_CMPSWAP = "rocdl.raw.ptr.buffer.atomic.cmpswap", call("T(T, T, p8, i32, i32, i32!)"),
            operands: EXCHANGE, results: A_RESULT, syntax: WITH_RESULT, props: access_props![], later: LATER_EXCHANGE;

        // The same with the descriptor as four words.
        WORDS_BUFFER_LOAD = "rocdl.raw.buffer.load", call("T(v4i32, i32, i32, i32!)"),
            operands: READ, results: A_RESULT, syntax: WITH_RESULT, later: LATER_READ;
        WORDS_BUFFER_STORE = "rocdl.raw.buffer.store", call("(T, v4i32, i32, i32, i32!)");
        WORDS_BUFFER_FADD = "rocdl.raw.buffer.atomic.fadd", WORDS_UPDATE.also_needs(adds_floats), results: OLD_VALUE, result_layout: Layout::Variable(0);
        WORDS_BUFFER_FMAX = "rocdl.raw.buffer.atomic.fmax", WORDS_UPDATE.also_needs(compares_floats), results: OLD_VALUE, result_layout: Layout::Variable(0);
        WORDS_BUFFER_SMAX = "rocdl.raw.buffer.atomic.smax", WORDS_UPDATE, results: OLD_VALUE, result_layout: Layout::Variable(0);
        WORDS_BUFFER_UMIN = "rocdl.raw.buffer.atomic.umin", WORDS_UPDATE, results: OLD_VALUE, result_layout: Layout::Variable(0);
        WORDS_BUFFER_CMPSWAP = "rocdl.raw.buffer.atomic.cmpswap", call("T(T, T, v4i32, i32, i32, i32!)"),
            operands: EXCHANGE, results: A_RESULT, syntax: "{attrs}({operands}) : {type result}, {type buffer}",
            later: LATER_EXCHANGE;
    ] {
        operands { value: One(VALUE), buffer: One(VALUE), offset: One(I32), scalar_offset: One(I32), policy: One(I32) }
        syntax: "{operands}{attrs} : {type value}{@signature_types}",
        later: LATER_WRITE,
        verify: fits_signature,
    }

    /// Reads through the scalar cache. The offset is the same in all lanes.
    ScalarBufferLoad = "rocdl.ptr.s.buffer.load" {
        operands { buffer: One(Built(|cx| crate::llvm::pointer(cx, crate::spaces::BUFFER_RESOURCE_SPACE))), offset: One(I32) }
        props {
            policy "aux": One(CachePolicy),
            alias_scopes: Maybe(AliasScopes), noalias_scopes: Maybe(NoAliasScopes), tbaa: Maybe(TbaaTags),
        }
        results { result: One(VALUE) }
        syntax: "{buffer}, {offset}, {policy}{attrs} : {type result}",
        later: NEW,
        row: &call("T(p8, i32, aux=i32)").after_llvm_22(),
    }

    /// Each lane gives its own source. The targets are consecutive, from an address that the wave shares.
    LoadToLds: Intrinsic = [
        LOAD_TO_LDS = "rocdl.load.to.lds", call("(P, p3, size=i32, offset=i32, aux=i32)").needs(Features::BEFORE_GFX11),
            props: access_props![size, offset; aux],
            syntax: "{source}, {target}, {size}, {offset}, {aux}{attrs} : {@llvm_pointer source}{@signature_types}";
        GLOBAL_LOAD_LDS = "rocdl.global.load.lds", call("(p1, p3, size=i32, offset=i32, aux=i32)").needs(Features::BEFORE_GFX11),
            props: access_props![size, offset; aux], syntax: "{source}, {target}, {size}, {offset}, {aux}{attrs}{@signature_types}";
        BUFFER_LOAD_LDS = "rocdl.raw.ptr.buffer.load.lds", call("(p8, p3, i32!, i32, i32, i32!, i32!)").needs(Features::BEFORE_GFX11),
            operands: values![source: POINTER, target: POINTER, size: I32, offset: I32, scalar_offset: I32, constant_offset: I32, policy: I32],
            props: access_props![], syntax: "{operands}{attrs}{@signature_types}", later: LATER_TO_LDS;

        // The same, where only `rocdl.wait.asyncmark` waits for the copy.
        LOAD_ASYNC_TO_LDS = "rocdl.load.async.to.lds", call("(P, p3, size=i32, offset=i32, aux=i32)").after_llvm_22().needs(Features::BEFORE_GFX11),
            props: access_props![size, offset; aux], syntax: WITH_SIZE, later: NEW;
        GLOBAL_LOAD_ASYNC_LDS = "rocdl.global.load.async.lds", call("(p1, p3, size=i32, offset=i32, aux=i32)").after_llvm_22().needs(Features::BEFORE_GFX11),
            props: access_props![size, offset; aux], syntax: WITH_SIZE, later: NEW;
        BUFFER_LOAD_ASYNC_LDS = "rocdl.raw.ptr.buffer.load.async.lds",
            call("(p8, p3, i32!, i32, i32, i32!, aux=i32)").after_llvm_22().needs(Features::BEFORE_GFX11),
            operands: values![source: POINTER, target: POINTER, size: I32, offset: I32, scalar_offset: I32, constant_offset: I32],
            props: access_props![; aux], syntax: "{operands}, {aux}{attrs}{@signature_types}", later: NEW;

        GLOBAL_STORE_ASYNC_B8 = "rocdl.global.store.async.from.lds.b8", ASYNC, props: access_props![offset; aux], later: NEW;
        GLOBAL_STORE_ASYNC_B32 = "rocdl.global.store.async.from.lds.b32", ASYNC, props: access_props![offset; aux], later: NEW;
        GLOBAL_STORE_ASYNC_B64 = "rocdl.global.store.async.from.lds.b64", ASYNC, props: access_props![offset; aux], later: NEW;
        GLOBAL_STORE_ASYNC_B128 = "rocdl.global.store.async.from.lds.b128", ASYNC, props: access_props![offset; aux], later: NEW;
        GLOBAL_LOAD_ASYNC_B8 = "rocdl.global.load.async.to.lds.b8", ASYNC, props: access_props![offset; aux];
        GLOBAL_LOAD_ASYNC_B32 = "rocdl.global.load.async.to.lds.b32", ASYNC, props: access_props![offset; aux];
        GLOBAL_LOAD_ASYNC_B64 = "rocdl.global.load.async.to.lds.b64", ASYNC, props: access_props![offset; aux];
        GLOBAL_LOAD_ASYNC_B128 = "rocdl.global.load.async.to.lds.b128", ASYNC, props: access_props![offset; aux];
        CLUSTER_LOAD_ASYNC_B8 = "rocdl.cluster.load.async.to.lds.b8", MULTICAST,
            operands: TO_WORKGROUPS, props: access_props![offset; cpol], syntax: WITH_WORKGROUPS;
        CLUSTER_LOAD_ASYNC_B32 = "rocdl.cluster.load.async.to.lds.b32", MULTICAST,
            operands: TO_WORKGROUPS, props: access_props![offset; cpol], syntax: WITH_WORKGROUPS;
        CLUSTER_LOAD_ASYNC_B64 = "rocdl.cluster.load.async.to.lds.b64", MULTICAST,
            operands: TO_WORKGROUPS, props: access_props![offset; cpol], syntax: WITH_WORKGROUPS;
        CLUSTER_LOAD_ASYNC_B128 = "rocdl.cluster.load.async.to.lds.b128", MULTICAST,
            operands: TO_WORKGROUPS, props: access_props![offset; cpol], syntax: WITH_WORKGROUPS;
    ] {
        operands { source: One(POINTER), target: One(POINTER) }
        syntax: "{source}, {target}, {offset}, {aux}{attrs} : {type source}, {type target}",
        verify: fits_signature,
    }

    /// Reads a tile across the wave and transposes it. The names give the bits in an element and in a lane.
    TransposingLoad: Intrinsic = [
        DS_READ_TR4_B64 = "rocdl.ds.read.tr4.b64", gfx950("T(p3)"), syntax: SHORT_POINTER;
        DS_READ_TR6_B96 = "rocdl.ds.read.tr6.b96", gfx950("T(p3)"), syntax: SHORT_POINTER;
        DS_READ_TR8_B64 = "rocdl.ds.read.tr8.b64", gfx950("T(p3)"), syntax: SHORT_POINTER;
        DS_READ_TR16_B64 = "rocdl.ds.read.tr16.b64", gfx950("T(p3)"), syntax: SHORT_POINTER;
        DS_LOAD_TR4_B64 = "rocdl.ds.load.tr4.b64", gfx1250("T(p3)");
        DS_LOAD_TR6_B96 = "rocdl.ds.load.tr6.b96", gfx1250("T(p3)");
        DS_LOAD_TR8_B64 = "rocdl.ds.load.tr8.b64", gfx1250("T(p3)");
        DS_LOAD_TR16_B128 = "rocdl.ds.load.tr16.b128", gfx1250("T(p3)");
        GLOBAL_LOAD_TR4_B64 = "rocdl.global.load.tr4.b64", gfx1250("T(p1)");
        GLOBAL_LOAD_TR6_B96 = "rocdl.global.load.tr6.b96", gfx1250("T(p1)");
        GLOBAL_LOAD_TR_B64 = "rocdl.global.load.tr.b64", call("T(p1)").needs(Features::GFX12);
        GLOBAL_LOAD_TR_B128 = "rocdl.global.load.tr.b128", call("T(p1)").needs(Features::GFX12);
    ] {
        operands { address: One(POINTER) }
        props { alias_scopes: Maybe(AliasScopes), noalias_scopes: Maybe(NoAliasScopes), tbaa: Maybe(TbaaTags) }
        results { result: One(VALUE) }
        syntax: "{address}{attrs} : {type address} -> {type result}",
        verify: fits_signature,
    }

    /// Moves a tile that groups of descriptor words describe.
    TensorMove: Intrinsic = [
        TENSOR_LOAD_TO_LDS = "rocdl.tensor.load.to.lds", TENSOR;
        TENSOR_STORE_FROM_LDS = "rocdl.tensor.store.from.lds", TENSOR;
        TENSOR_LOAD_TO_LDS_D2 = "rocdl.tensor.load.to.lds.d2", FLAT_TENSOR, operands: TWO_GROUPS,
            operand_layout: Layout::Fixed, syntax: WITH_TWO_GROUPS;
        TENSOR_STORE_FROM_LDS_D2 = "rocdl.tensor.store.from.lds.d2", FLAT_TENSOR, operands: TWO_GROUPS,
            operand_layout: Layout::Fixed, syntax: WITH_TWO_GROUPS;
    ] {
        operands { first: One(VALUE), second: One(VALUE), third: One(VALUE), fourth: One(VALUE), fifth: Maybe(SameAs(second)) }
        props {
            policy "cachePolicy": One(CachePolicy),
            alias_scopes: Maybe(AliasScopes), noalias_scopes: Maybe(NoAliasScopes), tbaa: Maybe(TbaaTags),
        }
        syntax: "{attrs} {operands}{if fifth}, {policy}{else} cachepolicy {policy}{end} : {type first}, {type second}\
                 {@signature_types}",
        verify: fits_signature,
    }

    AtAddress: Intrinsic = [
        FLAT_PREFETCH = "rocdl.flat.prefetch", gfx1250("(p0, scope=i32)"), props: access_props![; scope], later: PREFETCH;
        GLOBAL_PREFETCH = "rocdl.global.prefetch", gfx1250("(p1, scope=i32)"), props: access_props![; scope], later: PREFETCH;
        DS_ASYNC_BARRIER_ARRIVE = "rocdl.ds.atomic.async.barrier.arrive.b64", gfx1250("(p3)"),
            props: access_props![], syntax: "{address}{attrs} : {type address}";
        DS_BARRIER_ARRIVE = "rocdl.ds.atomic.barrier.arrive.rtn.b64", gfx1250("i64(p3, i64)"),
            operands: values![address: POINTER, count: I64], results: values![result: I64], props: access_props![],
            syntax: "{operands}{attrs} : {type operands} -> {type result}";
    ] {
        operands { address: One(POINTER) }
        syntax: "{address}, scope {scope}{attrs} : {type address}",
        verify: fits_signature,
    }
}

const SHORT_POINTER: &str = "{address}{attrs} : {@llvm_pointer address} -> {type result}";
