//! Traps, hints to the optimiser, annotations and coroutines.

use lowtide_ir::Type;
use lowtide_ir::def::*;

use super::*;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::calls::check_bundles;
use crate::llvm::*;

const HANDLE: &[ValueDef] = values![handle: POINTER];
const EXPECTED: &[ValueDef] = values![value: SIGNLESS_INT, expected: LIKE_FIRST];
const ANNOTATED_POINTER: &[ValueDef] =
    values![pointer: POINTER, text: POINTER, file: LIKE_SECOND, line: I32, arguments: LIKE_SECOND];
const AWAITED: &[ValueDef] = values![awaiter: POINTER, handle: POINTER, wrapper: POINTER];
const ONLY_OPERANDS: &str = "{operands}{attrs} : {type operands}";
const ONLY_ITS_TYPE: &str = "{attrs} : {type result}";

prop_types! {
    Probability: lowtide_ir::Attr = "an f64", Form::Number(Type::F64),
        |cx, attr| (attr.ty(cx) == Some(Type::F64)).then_some(attr), |_, attr| attr;
}

ops! {
    Trap: Intrinsic = [
        TRAP = "llvm.intr.trap", call("()");
        DEBUGTRAP = "llvm.intr.debugtrap", call("()");
        UBSANTRAP = "llvm.intr.ubsantrap", call("(failureKind=i8)"),
            props: required![failureKind: Int8], syntax: "{props}{attrs}";
    ] {
        syntax: "{attrs}",
    }

    Assume = "llvm.intr.assume" {
        operands { condition: One(I1), bundled: Many(VALUE) }
        props { op_bundle_sizes: Defaulted(BundleSizes), op_bundle_tags: Maybe(BundleTags) }
        syntax: "{condition}{@bundles bundled op_bundle_sizes op_bundle_tags} : {type condition}{attrs}",
        verify: check_bundles,
        row: &call("(i1, ...)").then(|_, call| {
            call.arguments.truncate(1);
            Ok(())
        }),
    }

    Hint: Intrinsic = [
        EXPECT = "llvm.intr.expect", call("T(T, T)"), operands: EXPECTED, syntax: "{operands}{attrs} : {type value}";
        EXPECT_WITH_PROBABILITY = "llvm.intr.expect.with.probability", call("T(T, T, prob=f64)"),
            operands: EXPECTED, props: required![prob: Probability],
            syntax: "{value}, {expected}, {prob}{attrs} : {type value}";
        IS_CONSTANT = "llvm.intr.is.constant", call("i1(T)"), operands: values![value: VALUE], results: values![result: I1];
        SSA_COPY = "llvm.intr.ssa.copy", call("T(T)"), operands: values![value: ANY], syntax: "{value}{attrs} : {type value}";
        ARITHMETIC_FENCE = "llvm.intr.arithmetic.fence", call("T(T)"), operands: values![value: FLOATS], syntax: AS_A_CALL, later: NEW;
        ANNOTATION = "llvm.intr.annotation", call("T(T, P, P, i32)"),
            operands: values![value: SIGNLESS_INT, text: POINTER, file: LIKE_SECOND, line: I32], effects: &[Unknown];
        PTR_ANNOTATION = "llvm.intr.ptr.annotation", call("T(T, P, P, i32, P)"),
            operands: ANNOTATED_POINTER, effects: &[Unknown];
        VAR_ANNOTATION = "llvm.intr.var.annotation", call("(T, P, P, i32, P)"),
            operands: ANNOTATED_POINTER, results: &[], effects: &[Unknown];
    ] {
        results { result: One(LIKE_FIRST) }
        syntax: GENERIC_ONLY,
        effects: PURE,
    }

    /// Keeps values alive for a debugger.
    FakeUse = "llvm.intr.fake.use" {
        operands { values: Many(VALUE) }
        syntax: "{values}{attrs} : {type values}",
        later: NEW,
        row: &call("(...)"),
    }

    Runtime: Intrinsic = [
        EH_TYPEID_FOR = "llvm.intr.eh.typeid.for", call("i32(P)"), operands: values![type_info: POINTER];
        CORO_ID = "llvm.intr.coro.id", call("_(i32, p0, p0, p0)"),
            operands: values![alignment: I32, promise: POINTER, coroutine: POINTER, functions: POINTER];
        CORO_BEGIN = "llvm.intr.coro.begin", call("p0(_, p0)"), operands: values![id: TOKEN, memory: POINTER];
        CORO_FREE = "llvm.intr.coro.free", call("p0(_, p0)"), operands: values![id: TOKEN, handle: POINTER];
        CORO_END = "llvm.intr.coro.end", call("_(p0, i1, _)"), operands: values![handle: POINTER, unwind: I1, values: TOKEN];
        CORO_PROMISE = "llvm.intr.coro.promise", call("p0(p0, i32, i1)"),
            operands: values![handle: POINTER, alignment: I32, from: I1];
        CORO_SAVE = "llvm.intr.coro.save", call("_(p0)"), operands: HANDLE;
        CORO_SUSPEND = "llvm.intr.coro.suspend", call("i8(_, i1)"),
            operands: values![save: TOKEN, is_final: I1], syntax: "{operands}{attrs} : {type result}";
        CORO_RESUME = "llvm.intr.coro.resume", call("(p0)"),
            operands: HANDLE, results: &[], syntax: "{handle}{attrs} : {type handle}";
        CORO_DESTROY = "llvm.intr.coro.destroy", call("(p0)"), operands: HANDLE, results: &[], syntax: ONLY_OPERANDS, later: NEW;
        CORO_DEAD = "llvm.intr.coro.dead", call("(p0)").after_llvm_22(), operands: HANDLE, results: &[], syntax: ONLY_OPERANDS, later: NEW;
        CORO_DONE = "llvm.intr.coro.done", call("i1(p0)"), operands: HANDLE, later: NEW;
        CORO_ALLOC = "llvm.intr.coro.alloc", call("i1(_)"), operands: values![id: TOKEN], later: NEW;
        CORO_AWAIT_BOOL = "llvm.intr.coro.await.suspend.bool", call("i1(p0, p0, p0)"), operands: AWAITED, later: NEW;
        CORO_AWAIT_HANDLE = "llvm.intr.coro.await.suspend.handle", call("(p0, p0, p0)"),
            operands: AWAITED, results: &[], syntax: ONLY_OPERANDS, later: NEW;
        CORO_AWAIT_VOID = "llvm.intr.coro.await.suspend.void", call("(p0, p0, p0)"),
            operands: AWAITED, results: &[], syntax: ONLY_OPERANDS, later: NEW;
        CORO_FRAME = "llvm.intr.coro.frame", call("p0()"), syntax: ONLY_ITS_TYPE, later: NEW;
        CORO_NOOP = "llvm.intr.coro.noop", call("p0()"), syntax: ONLY_ITS_TYPE, later: NEW;
        CORO_IS_IN_RAMP = "llvm.intr.coro.is_in_ramp", call("i1()"), syntax: ONLY_ITS_TYPE, later: NEW;
        CORO_SIZE = "llvm.intr.coro.size", call("T()"), syntax: ONLY_ITS_TYPE;
        CORO_ALIGN = "llvm.intr.coro.align", call("T()"), syntax: ONLY_ITS_TYPE;
    ] {
        results { result: One(VALUE) }
        syntax: AS_A_LIST,
    }
}
