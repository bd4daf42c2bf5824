//! Intrinsics that read or write memory, or say something about it.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result};

use super::*;
use crate::intrinsic::{Argument, Call, Intrinsic, call};
use crate::llvm::*;

const FILL: &[ValueDef] = values![target: POINTER, byte: I8, length: SIGNLESS_INT];
const ONE_POINTER: &[ValueDef] = values![pointer: POINTER];
const WITH_ITS_TYPE: &str = "{operands}{attrs} : {type operands}";
const PLAIN_POINTER: Constraint = Built(|cx| pointer(cx, 0));

/// Later releases give the alignment of a masked access as an i64.
const WIDE_ALIGNMENT: Later = Later::Converted("alignment", Int64::KIND, |cx, bytes| {
    let bytes = i32::try_from(bytes.as_int(cx)?).ok()?;
    Some(vec![("alignment", cx.int(lowtide_ir::Type::I32, i64::from(bytes)))])
});

ops! {
    /// For `memset` the source is the byte to store.
    Transfer: Intrinsic = [
        MEMCPY = "llvm.intr.memcpy", call("(P, Q, N, isVolatile=i1)");
        MEMMOVE = "llvm.intr.memmove", call("(P, Q, N, isVolatile=i1)");
        MEMSET = "llvm.intr.memset", call("(P, i8, N, isVolatile=i1)"), operands: FILL;
    ] {
        operands { target: One(POINTER), source: One(POINTER), length: One(SIGNLESS_INT) }
        props {
            volatile "isVolatile": One(Bool),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
            access_groups: Maybe(AccessGroups),
            alias_scopes: Maybe(AliasScopes),
            noalias_scopes: Maybe(NoAliasScopes),
            tbaa: Maybe(TbaaTags),
        }
        syntax: GENERIC_ONLY,
    }

    InlineTransfer: Intrinsic = [
        MEMCPY_INLINE = "llvm.intr.memcpy.inline", call("(P, Q, len=N, isVolatile=i1)");
        MEMSET_INLINE = "llvm.intr.memset.inline", call("(P, i8, len=N, isVolatile=i1)"),
            operands: values![target: POINTER, byte: I8];
    ] {
        operands { target: One(POINTER), source: One(POINTER) }
        props {
            length "len": One(AnyInt),
            volatile "isVolatile": One(Bool),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
            access_groups: Maybe(AccessGroups),
            alias_scopes: Maybe(AliasScopes),
            noalias_scopes: Maybe(NoAliasScopes),
            tbaa: Maybe(TbaaTags),
        }
        syntax: GENERIC_ONLY,
    }

    MaskedLoad = "llvm.intr.masked.load" {
        operands { address: One(POINTER), mask: One(MASK), pass_through: Maybe(ANY_VECTOR) }
        props {
            alignment: One(LaneAlignment), nontemporal: Flag(Unit),
            access_groups: Maybe(AccessGroups), alias_scopes: Maybe(AliasScopes), noalias_scopes: Maybe(NoAliasScopes), tbaa: Maybe(TbaaTags),
        }
        results { result: One(ANY_VECTOR) }
        syntax: AS_A_LIST,
        later_props: &[access_groups, alias_scopes, noalias_scopes, tbaa],
        later: &[WIDE_ALIGNMENT, Later::Syntax(AS_A_CALL)],
        effects: &[Reads(address)],
        row: &MASKED_READ,
    }

    MaskedGather = "llvm.intr.masked.gather" {
        operands { addresses: One(POINTER_VECTOR), mask: One(MASK), pass_through: Many(ANY_VECTOR) }
        props {
            alignment: One(LaneAlignment),
            access_groups: Maybe(AccessGroups), alias_scopes: Maybe(AliasScopes), noalias_scopes: Maybe(NoAliasScopes), tbaa: Maybe(TbaaTags),
        }
        results { result: One(ANY_VECTOR) }
        syntax: AS_A_LIST,
        later_props: &[access_groups, alias_scopes, noalias_scopes, tbaa],
        later: &[WIDE_ALIGNMENT, Later::Syntax(AS_A_CALL)],
        effects: &[Reads(addresses)],
        verify: one_address_per_lane,
        row: &MASKED_READ,
    }

    MaskedWrite: Intrinsic = [
        MASKED_STORE = "llvm.intr.masked.store", MASKED_WRITE;
        MASKED_SCATTER = "llvm.intr.masked.scatter", MASKED_WRITE,
            operands: values![value: ANY_VECTOR, address: POINTER_VECTOR, mask: MASK], verify: one_address_per_lane;
    ] {
        operands { value: One(ANY_VECTOR), address: One(POINTER), mask: One(MASK) }
        props {
            alignment: One(LaneAlignment), nontemporal: Flag(Unit),
            access_groups: Maybe(AccessGroups), alias_scopes: Maybe(AliasScopes), noalias_scopes: Maybe(NoAliasScopes), tbaa: Maybe(TbaaTags),
        }
        syntax: "{value}, {address}, {mask}{attrs} : {type value}, {type mask} into {type address}",
        later_props: &[nontemporal, access_groups, alias_scopes, noalias_scopes, tbaa],
        later: &[WIDE_ALIGNMENT, Later::Syntax("({operands}){attrs} : {type value}, {type mask} into {type address}")],
        effects: &[Writes(address)],
    }

    ExpandLoad = "llvm.intr.masked.expandload" {
        operands { address: One(POINTER), mask: One(MASK), pass_through: One(ANY_VECTOR) }
        props { arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs) }
        results { result: One(VALUE) }
        syntax: GENERIC_ONLY,
        effects: &[Reads(address)],
        row: &call("T(_, _, T)").then(in_generic_space),
    }

    CompressStore = "llvm.intr.masked.compressstore" {
        operands { value: One(ANY_VECTOR), address: One(POINTER), mask: One(MASK) }
        props { arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs) }
        syntax: GENERIC_ONLY,
        effects: &[Writes(address)],
        row: &call("(T, _, _)").then(in_generic_space),
    }

    Prefetch = "llvm.intr.prefetch" {
        operands { address: One(POINTER) }
        props { is_write "rw": One(Int32), locality "hint": One(Int32), is_data "cache": One(Int32) }
        syntax: GENERIC_ONLY,
        row: &call("(P, rw=i32, hint=i32, cache=i32)").then(|op, _| has_known_hints(Prefetch(op))),
    }

    OfPointers: Intrinsic = [
        STACKSAVE = "llvm.intr.stacksave", call("P()"),
            operands: &[], results: values![result: VALUE], syntax: "{attrs} : {type result}";
        STACKRESTORE = "llvm.intr.stackrestore", call("(P)"), operands: ONE_POINTER;
        LIFETIME_START = "llvm.intr.lifetime.start", call("(P)"), operands: ONE_POINTER;
        LIFETIME_END = "llvm.intr.lifetime.end", call("(P)"), operands: ONE_POINTER;
        VASTART = "llvm.intr.vastart", call("(P)").named("llvm.va_start"), operands: ONE_POINTER;
        VAEND = "llvm.intr.vaend", call("(P)").named("llvm.va_end"), operands: ONE_POINTER;
        VACOPY = "llvm.intr.vacopy", call("(P, P)").named("llvm.va_copy"),
            operands: values![target: POINTER, source: POINTER], syntax: "{source} to {target}{attrs} : {type operands}";
        LAUNDER_INVARIANT_GROUP = "llvm.intr.launder.invariant.group", call("P(P)"),
            operands: ONE_POINTER, results: values![result: LIKE_FIRST];
        STRIP_INVARIANT_GROUP = "llvm.intr.strip.invariant.group", call("P(P)"),
            operands: ONE_POINTER, results: values![result: LIKE_FIRST];
        INVARIANT_START = "llvm.intr.invariant.start", call("p0(size=i64, P)"),
            operands: ONE_POINTER, props: required![size: Int64], results: values![result: PLAIN_POINTER],
            syntax: "{size}, {pointer}{attrs} : {type pointer}";
        INVARIANT_END = "llvm.intr.invariant.end", call("(p0, size=i64, P)"),
            operands: values![start: PLAIN_POINTER, pointer: POINTER], props: required![size: Int64],
            syntax: "{start}, {size}, {pointer}{attrs} : {type pointer}";
        THREADLOCAL_ADDRESS = "llvm.intr.threadlocal.address", call("P(P)"),
            operands: ONE_POINTER, results: values![result: VALUE], syntax: GENERIC_ONLY, effects: PURE;
        PTRMASK = "llvm.intr.ptrmask", call("P(P, N)"),
            operands: values![pointer: POINTERS, mask: INTS], results: values![result: LIKE_FIRST],
            syntax: AS_A_LIST, effects: PURE;
    ] {
        syntax: WITH_ITS_TYPE,
    }

    ScopeDeclaration = "llvm.intr.experimental.noalias.scope.decl" {
        props { scope: One(AliasScope<'static>) }
        syntax: "{scope}{attrs}",
    }
}

const MASKED_READ: Intrinsic = call("T(P, _, ...)").then(|op, call| {
    if let (2, Some(ty)) = (call.arguments.len(), call.result) {
        call.arguments.push(Argument::Blank(Blank::Poison, ty));
    }
    align(op, call, 0)
});
const MASKED_WRITE: Intrinsic = call("(T, P, _)").then(|op, call| align(op, call, 1));

fn align<'a>(op: Op<'a>, call: &mut Call<'a>, address: usize) -> Result<()> {
    let alignment = op.read_prop::<Int32>(0).unwrap_or_default().max(1);
    call.arguments[address] = Argument::Aligned(op.operands().at(address), alignment);
    Ok(())
}

/// These intrinsics take no other kind of pointer.
fn in_generic_space<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let address = usize::from(op.results().is_empty());
    call.arguments[address] = Argument::Cast(op.operands().at(address), pointer(op.cx, 0));
    Ok(())
}

fn one_address_per_lane(op: Op<'_>) -> Result<()> {
    let mut shapes = op.operands().types().chain(op.results().types()).map(|ty| ty.shape(op.cx));
    let first = shapes.next();
    ensure!(shapes.all(|shape| Some(shape) == first), op, "needs vectors of one length");
    Ok(())
}

fn has_known_hints(op: Prefetch<'_>) -> Result<()> {
    let are_known = matches!((op.is_write(), op.locality(), op.is_data()), (0..=1, 0..=3, 0..=1));
    ensure!(are_known, op, "needs 0 or 1 for 'rw' and 'cache', and 0 to 3 for 'hint'");
    Ok(())
}
