//! The launch of a kernel by its name.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Scope, Slot, Traits, Type, Value};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::launch::verify_cluster;
use super::{Binary, CONTAINER_MODULE, Func, KERNEL, Module, TOKEN, is_kernel};
use crate::function::types_match;

const SIZE: Constraint =
    Is("an index, an i32 or an i64", |_, ty| matches!(ty, Type::INDEX | Type::I32 | Type::I64));

ops! {
    LaunchFunc = "gpu.launch_func" {
        operands {
            dependencies: Many(TOKEN),
            grid_x: One(SIZE), grid_y: One(SameAs(grid_x)), grid_z: One(SameAs(grid_x)),
            block_x: One(SameAs(grid_x)), block_y: One(SameAs(grid_x)), block_z: One(SameAs(grid_x)),
            cluster_x: Maybe(SIZE), cluster_y: Maybe(SameAs(cluster_x)), cluster_z: Maybe(SameAs(cluster_x)),
            shared_bytes: Maybe(I32),
            arguments: Many(ANY),
            stream: Maybe(ANY),
        }
        props { kernel: One(Symbol), cooperative: Flag(Unit) }
        results { token: Maybe(TOKEN) }
        syntax: " {@async dependencies token}{if stream}<{stream} : {type stream}>{end} {kernel}\
                 {if cluster_x} clusters in ({cluster_x}, {cluster_y}, {cluster_z}){end} \
                 blocks in ({grid_x}, {grid_y}, {grid_z}) threads in ({block_x}, {block_y}, {block_z}) \
                 {@size_type}{if shared_bytes} dynamic_shared_memory_size {shared_bytes}{end}\
                 {if cooperative} cooperative{end} {@kernel_arguments}{attrs}",
        later_props: &[cooperative],
        verify: |op: LaunchFunc<'_>| verify_cluster(*op, [op.cluster_x(), op.cluster_y(), op.cluster_z()]),
        verify_in_scope: matches_kernel,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "size_type", parse: parse_size_type, print: print_size_type },
    Hook { name: "kernel_arguments", parse: parse_arguments, print: print_arguments },
];

impl<'a> LaunchFunc<'a> {
    pub fn grid(self) -> [Value<'a>; 3] {
        [self.grid_x(), self.grid_y(), self.grid_z()]
    }

    pub fn block_size(self) -> [Value<'a>; 3] {
        [self.block_x(), self.block_y(), self.block_z()]
    }

    pub fn cluster(self) -> Option<[Value<'a>; 3]> {
        Some([self.cluster_x()?, self.cluster_y()?, self.cluster_z()?])
    }
}

fn parse_size_type<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = LaunchFunc::SLOT;
    let ty = if p.eat(b':') { p.ty()? } else { Type::INDEX };
    op.add_types(slot.grid_x, &[ty]);
    if !op.operands(slot.cluster_x).is_empty() {
        op.add_types(slot.cluster_x, &[ty]);
    }
    Ok(())
}

fn print_size_type<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let ty = LaunchFunc(op).grid_x().ty();
    if ty != Type::INDEX {
        p.text(": ");
        p.ty(ty);
    }
}

fn parse_arguments<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    if !p.eat_keyword("args") {
        return Ok(());
    }
    p.list(b'(', b')', |p| {
        op.add_operands(LaunchFunc::SLOT.arguments, &[p.operand()?]);
        p.colon_type().map(|ty| op.add_types(LaunchFunc::SLOT.arguments, &[ty]))
    })
}

fn print_arguments<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let arguments = LaunchFunc(op).arguments();
    if !arguments.is_empty() {
        p.enclosed("args(", ")", arguments.iter(), |p, argument| {
            p.value(argument);
            p.text(" : ");
            p.ty(argument.ty());
        });
    }
}

fn matches_kernel<'a>(op: LaunchFunc<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let module = scope.enclosing::<crate::builtin::Module>();
    let is_contained = module.is_some_and(|module| module.attr(CONTAINER_MODULE).is_some());
    ensure!(
        is_contained,
        op,
        "expected the closest surrounding module to have the '{CONTAINER_MODULE}' attribute"
    );
    // A launch from device code names its kernel from the module further out.
    let mut scopes = std::iter::successors(Some(scope), |scope| scope.outer());
    let Some(scope) = scopes.find(|scope| scope.parent() == module.map(Op::from)) else { return Ok(()) };
    let path = op.kernel();
    let kernel = op.prop(LaunchFunc::SLOT.kernel).unwrap_or(lowtide_ir::Attr::UNIT).show(op.cx);
    match scope.lookup(&path[..1]) {
        Some(container) if container.is::<Binary>() => return Ok(()),
        Some(container) if container.is::<Module>() => {}
        _ => bail!(op, "kernel container '{}' is undefined", &op.cx[path[0]]),
    }
    let Some(function) = scope.lookup(path) else { bail!(op, "kernel function '{kernel}' is undefined") };
    ensure!(function.has(Traits::FUNCTION), op, "referenced kernel '{kernel}' is not a function");
    ensure!(is_kernel(function), op, "kernel function is missing the '{KERNEL}' attribute");
    // Once the kernel is lowered, its arguments no longer correspond one to one.
    let Some(function) = function.to::<Func>() else { return Ok(()) };
    types_match(*op, "kernel operand", op.arguments(), &function.signature().inputs)
}
