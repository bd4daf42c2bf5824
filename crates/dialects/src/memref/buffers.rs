//! Where buffers come from: the heap, the stack and globals.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Op, Result, Scope, Slot, TensorType, Traits, Type, TypeData, Values};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::{has_identity_layouts, keeps_element, keeps_space};
use crate::carried;
use crate::function::types_match;
use crate::mixed::dynamic_count;

const ONE_DIMENSIONAL: Constraint = Is("a 1-D memref", |cx, ty| ty.is_memref(cx) && ty.rank(cx) == 1);

fn is_static(cx: &Context, ty: Type) -> bool {
    ty.as_memref(cx).is_some_and(|memref| dynamic_count(&memref.shape) == 0)
}

prop_types! {
    StaticMemRef: Type = "a memref type with a static shape", Form::Type,
        |cx, attr| attr.as_type(cx).filter(|&ty| is_static(cx, ty)), AnyType::write;
}

ops! {
    Alloc = "memref.alloc" {
        operands { sizes: Many(INDEX), symbols: Many(INDEX) }
        props { alignment: Maybe(Alignment) }
        results { memref "alloc": One(RANKED_MEMREF) }
        syntax: "({sizes}){if symbols}[{symbols}]{end}{attrs} : {type memref}",
        effects: &[Allocates(memref)],
        verify: |op: Alloc<'_>| verify_allocation(*op, op.sizes(), op.symbols()),
    }

    Alloca = "memref.alloca" {
        operands { sizes: Many(INDEX), symbols: Many(INDEX) }
        props { alignment: Maybe(Alignment) }
        results { memref "alloca": One(RANKED_MEMREF) }
        syntax: "({sizes}){if symbols}[{symbols}]{end}{attrs} : {type memref}",
        effects: &[Allocates(memref)],
        verify: |op: Alloca<'_>| verify_allocation(*op, op.sizes(), op.symbols()),
        verify_in_scope: has_allocation_scope,
    }

    Realloc = "memref.realloc" {
        operands { source: One(ONE_DIMENSIONAL), size: Maybe(INDEX) }
        props { alignment: Maybe(Alignment) }
        results { result: One(ONE_DIMENSIONAL) }
        syntax: "{source}{if size}({size}){end}{attrs} : {type source} to {type result}",
        effects: &[Frees(source), Allocates(result)],
        verify: verify_realloc,
    }

    Dealloc = "memref.dealloc" {
        operands { memref: One(MEMREF) }
        syntax: "{memref}{attrs} : {type memref}",
        effects: &[Frees(memref)],
    }

    /// Frees the stack allocations inside it when it ends.
    AllocaScope = "memref.alloca_scope" {
        results { values: Many(ANY) }
        regions { body: One(ONE_BLOCK.ending_in(AllocaScopeReturn::def)) }
        syntax: " {@arrow_results values} {body}{attrs}",
        traits: Traits::ALLOCATION_SCOPE,
        effects: &[Nested],
        verify: carried::regions_yield_results,
    }

    AllocaScopeReturn = "memref.alloca_scope.return" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["memref.alloca_scope"],
    }

    /// With no initial value it is defined elsewhere, and with a unit one it is uninitialised.
    Global = "memref.global" {
        props {
            sym_name: One(SymbolName),
            sym_visibility: Maybe(SymbolVisibility),
            ty "type": One(StaticMemRef),
            initial_value: Maybe(AnyAttr),
            constant: Flag(Unit),
            alignment: Maybe(Alignment),
        }
        syntax: "{if sym_visibility} {sym_visibility}{end}{if constant} constant{end} {sym_name} : {ty}\
                 {if initial_value} = {@initial_value}{end}{attrs}",
        traits: Traits::SYMBOL,
        verify: verify_global,
    }

    GetGlobal = "memref.get_global" {
        props { global "name": One(FlatSymbol) }
        results { result: One(Is("a memref with a static shape", is_static)) }
        syntax: "{global} : {type result}{attrs}",
        effects: PURE,
        verify_in_scope: has_type_of_global,
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "initial_value", parse: parse_initial_value, print: print_initial_value }];

impl Global<'_> {
    /// The initial value, if the global has one that is not "uninitialized".
    pub fn elements(self) -> Option<Attr> {
        self.initial_value().filter(|&value| value != Attr::UNIT)
    }
}

fn parse_initial_value<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let ty = op.prop(Global::SLOT.ty).and_then(|ty| ty.as_type(cx)).unwrap_or(Type::NONE);
    let tensor = TensorType { shape: Some(ty.shape(cx).into()), element: ty.element(cx), encoding: None };
    let value = if p.eat_keyword("uninitialized") {
        Attr::UNIT
    } else {
        p.attr_of_type(cx.ty(TypeData::Tensor(tensor)))?
    };
    op.set(Global::SLOT.initial_value, value);
    Ok(())
}

fn print_initial_value<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    match Global(op).elements() {
        Some(elements) => p.attr_without_type(elements),
        None => p.text("uninitialized"),
    }
}

/// Checks that there is an operand for each dynamic size of the first result, and each symbol of its layout.
pub fn verify_allocation(op: Op<'_>, sizes: Values<'_>, symbols: Values<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.results().at(0).ty();
    let wanted = dynamic_count(ty.shape(cx));
    ensure!(sizes.len() == wanted, op, "has {} sizes for {wanted} dynamic dimensions", sizes.len());
    let wanted = match ty.as_memref(cx).and_then(|memref| memref.layout).map(|layout| &cx[layout]) {
        Some(lowtide_ir::AttrData::AffineMap(map)) => map.symbols as usize,
        Some(lowtide_ir::AttrData::Strided { strides, offset }) => {
            dynamic_count(strides) + dynamic_count(&[*offset])
        }
        _ => 0,
    };
    ensure!(
        symbols.len() == wanted,
        op,
        "has {} symbol operands, but its layout takes {wanted}",
        symbols.len()
    );
    Ok(())
}

fn has_allocation_scope<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let found = scope.ancestors().any(|outer| outer.has(Traits::ALLOCATION_SCOPE));
    ensure!(found, op, "must be inside a function, or another op that ends its allocations");
    Ok(())
}

fn verify_realloc(op: Realloc<'_>) -> Result<()> {
    has_identity_layouts(*op)?;
    keeps_space(*op)?;
    keeps_element(*op)?;
    verify_allocation(*op, op.group(Realloc::SLOT.size), op.operands().slice(..0))
}

fn verify_global(op: Global<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.ty();
    let Some(elements) = op.elements() else { return Ok(()) };
    let fits =
        |given: Type| given.ranked_shape(cx) == ty.ranked_shape(cx) && given.element(cx) == ty.element(cx);
    ensure!(elements.ty(cx).is_some_and(fits), op, "needs elements that fill '{}' as its value", ty.show(cx));
    Ok(())
}

fn has_type_of_global<'a>(op: GetGlobal<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let Some(global) = scope.lookup(&[op.global()]).and_then(Op::to::<Global>) else {
        bail!(op, "refers to '@{}', which is no memref.global here", &op.cx[op.global()]);
    };
    types_match(*op, "result", op.results(), &[global.ty()])
}
