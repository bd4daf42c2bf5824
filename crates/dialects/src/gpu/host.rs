//! What the host does besides launching: device memory, copies, and waiting for them.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Slot, Type, TypeDef};
use lowtide_syntax::{Hook, OpState, Parser, Printer, TypeSyntax};

use crate::memref::{verify_allocation, verify_copy};

static TOKEN_DEF: TypeDef = TypeDef { name: "gpu.async.token" };

pub(super) const TOKEN_SYNTAX: TypeSyntax =
    TypeSyntax { def: &TOKEN_DEF, parse: |p| Ok(token_type(p.cx)), print: |_, _| {} };
pub const TOKEN: Constraint = Built(token_type);
const UNRANKED: Constraint =
    Is("an unranked memref", |cx, ty| ty.is_memref(cx) && ty.as_memref(cx).is_none());

/// `!gpu.async.token`, which stands for work that may not have finished.
pub fn token_type(cx: &Context) -> Type {
    cx.dialect_type(&TOKEN_DEF, &[], &[], &[])
}

// An op that can run in the background has `dependencies` as its first operands and `token` as its last result.
ops! {
    Wait = "gpu.wait" {
        operands { dependencies: Many(TOKEN) }
        results { token: Maybe(TOKEN) }
        syntax: " {@async dependencies token}{attrs}",
    }

    Alloc = "gpu.alloc" {
        operands { dependencies: Many(TOKEN), sizes: Many(INDEX), symbols: Many(INDEX) }
        props { host_shared "hostShared": Flag(Unit) }
        results { memref "memref": One(RANKED_MEMREF), token "asyncToken": Maybe(TOKEN) }
        syntax: " {@async dependencies token}{if host_shared} host_shared{end} ({sizes}){if symbols}[{symbols}]{end}\
                 {attrs} : {type memref}",
        effects: &[Allocates(memref)],
        verify: |op: Alloc<'_>| verify_allocation(*op, op.sizes(), op.symbols()),
    }

    Dealloc = "gpu.dealloc" {
        operands { dependencies: Many(TOKEN), memref: One(RANKED_MEMREF) }
        results { token: Maybe(TOKEN) }
        syntax: " {@async dependencies token} {memref}{attrs} : {type memref}",
        effects: &[Frees(memref)],
    }

    Memcpy = "gpu.memcpy" {
        operands { dependencies: Many(TOKEN), target: One(RANKED_MEMREF), source: One(RANKED_MEMREF) }
        results { token: Maybe(TOKEN) }
        syntax: " {@async dependencies token} {target}, {source} : {type target}, {type source}{attrs}",
        effects: &[Reads(source), Writes(target)],
        verify: |op: Memcpy<'_>| verify_copy(*op, op.source(), op.target()),
    }

    Memset = "gpu.memset" {
        operands { dependencies: Many(TOKEN), target: One(RANKED_MEMREF), value: One(ElementOf(target)) }
        results { token: Maybe(TOKEN) }
        syntax: " {@async dependencies token} {target}, {value} : {type target}, {type value}{attrs}",
        effects: &[Writes(target)],
    }

    /// Makes host memory visible to the device, or stops doing so. The row is true for the first.
    HostRegistration: bool = [
        HOST_REGISTER = "gpu.host_register", true;
        HOST_UNREGISTER = "gpu.host_unregister", false;
    ] {
        operands { memref: One(UNRANKED) }
        syntax: "{memref}{attrs} : {type memref}",
    }

    SetDefaultDevice = "gpu.set_default_device" {
        operands { device: One(I32) }
        syntax: "{attrs} {device}",
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "async", parse: parse_async, print: print_async }];

/// Whether the op can wait for tokens and give one.
pub fn can_be_async(op: Op<'_>) -> bool {
    op.def().dialect() == "gpu" && op.def().results.last().is_some_and(|last| last.name == "token")
}

/// `async [%a, %b]`, either part of which may be missing.
pub(super) fn parse_async<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if p.eat_keyword("async") {
        op.add_types(slots[1], &[token_type(p.cx)]);
    }
    if p.peek() == b'[' {
        op.add_operands(slots[0], &p.between(b'[', b']', Parser::operands)?);
    }
    Ok(())
}

pub(super) fn print_async<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    let is_async = !op.group(slots[1]).is_empty();
    if is_async {
        p.text("async");
    }
    if !op.group(slots[0]).is_empty() {
        p.enclosed(if is_async { " [" } else { "[" }, "]", op.group(slots[0]).iter(), Printer::value);
    }
}
