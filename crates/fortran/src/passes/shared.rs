//! `cuf-compute-shared-memory`: where each `shared` variable is.
//!
//! One of a fixed size gets a global. Automatic arrays follow one another in the dynamic memory, each aligned, and
//! every assumed-size array starts at its beginning.

use lowtide_dialects::{arith, gpu};
use lowtide_ir::{
    Body, Builder, Context, DYNAMIC, Name, Op, OpDef, OpId, Result, Traits, Type, ValueId, bail,
};
use lowtide_passes::Anchor;
use rustc_hash::FxHashSet;

use super::for_each_holder;
use crate::cuf::{Memory, SharedMemory};
use crate::fir::{self, types};
use crate::layout;

pub fn global_name(function: Op<'_>, variable: Name) -> Name {
    let cx = function.cx;
    cx.name(
        [function.symbol_name().map_or(&b""[..], |name| &cx[name]), b"__shared_mem__", &cx[variable]]
            .concat(),
    )
}

pub fn place_variables(anchor: &mut Anchor<'_>) -> Result<()> {
    for_each_holder(anchor, |holder| {
        let cx = holder.cx;
        let module = holder.outer.op(holder.cx, holder.id);
        if !module.is::<gpu::Module>() {
            return Ok(());
        }
        let block = module.region(0).entry().map(|block| block.id);
        let mut taken: FxHashSet<_> = module.children().filter_map(Op::symbol_name).collect();
        let functions: Vec<_> =
            module.children().filter(|op| op.has(Traits::FUNCTION)).map(|op| op.id).collect();
        let mut members = Builder { block, ..Builder::new(cx, holder.contents().0) };
        functions.into_iter().try_for_each(|function| place_in_function(&mut members, function, &mut taken))
    })
}

fn place_in_function(members: &mut Builder<'_>, function: OpId, taken: &mut FxHashSet<Name>) -> Result<()> {
    let cx = members.cx;
    let mut variables = Vec::new();
    let mut end = None;
    let owner = members.body.op(cx, function);
    owner.walk(&mut |op| variables.extend(op.to::<SharedMemory>().filter(|op| op.offset().is_none())));
    let mut places = Vec::new();
    for variable in variables {
        let is_static = !types::has_dynamic_size(cx, variable.ty());
        let measured = if is_static { variable.ty() } else { types::sizes_and_element(cx, variable.ty()).1 };
        let Some((size, alignment)) =
            layout::measure(cx, measured).filter(|measure| measure.0 <= i32::MAX as u64)
        else {
            bail!(variable, "cannot hold '{}', whose size is unknown or too large", variable.ty().show(cx))
        };
        if !is_static && variable.block() != owner.region(0).entry() {
            bail!(variable.loc(), "a shared array whose size is not constant cannot be declared in a block");
        }
        // Blocks may each have a variable of the same name.
        let stem = variable.bindc_name().map(|name| cx[name].to_string()).unwrap_or_default();
        let mut names = (0..).map(|n| cx.name(if n == 0 { stem.clone() } else { format!("{stem}_{n}") }));
        let name = is_static.then(|| names.find(|&name| taken.insert(global_name(owner, name)))).flatten();
        places.push((
            variable.id,
            variable.loc(),
            size as i64,
            alignment as i64,
            name.map(|name| (name, global_name(owner, name))),
        ));
    }
    for (id, loc, size, alignment, names) in places {
        members.loc = loc;
        names.into_iter().for_each(|(_, global)| define_global(members, global, size, alignment));
        let Some(body) = members.body.nested_mut(function) else { continue };
        let mut b = Builder { loc, ..Builder::new(cx, body) };
        b.move_before(id);
        let offset = if names.is_some() {
            number(&mut b, 0)
        } else {
            dynamic_offset(&mut b, id, size, alignment, &mut end)
        };
        record_place(cx, body, id, offset, alignment, names.map(|names| names.0));
    }
    Ok(())
}

fn number(b: &mut Builder<'_>, value: i64) -> ValueId {
    arith::constant(b, b.cx.int(Type::I32, value))
}

fn apply(b: &mut Builder<'_>, def: &'static OpDef, lhs: ValueId, rhs: ValueId) -> ValueId {
    b.op(def).operands(&[lhs, rhs]).result(Type::I32)
}

/// `end` is where the automatic arrays so far end.
fn dynamic_offset(
    b: &mut Builder<'_>,
    id: OpId,
    element: i64,
    alignment: i64,
    end: &mut Option<ValueId>,
) -> ValueId {
    let Some(variable) = b.body.op(b.cx, id).to::<SharedMemory>() else { return number(b, 0) };
    let is_assumed = |size: lowtide_ir::Value<'_>| {
        size.defined_by::<fir::AssumedSizeExtent>().is_some() || size.constant_int() == Some(-1)
    };
    if variable.sizes().iter().any(is_assumed) {
        return number(b, 0);
    }
    let written = types::sizes_and_element(b.cx, variable.ty()).0;
    let given = variable.sizes().ids.to_vec();
    let fixed = written.iter().filter(|&&size| size != DYNAMIC && given.len() < written.len());
    let mut bytes = number(b, fixed.fold(element, |bytes, &size| bytes.wrapping_mul(size)));
    for size in given {
        let size = b.op(&fir::CONVERT).operand(size).result(Type::I32);
        bytes = apply(b, &arith::MULI, bytes, size);
    }
    let start = match *end {
        Some(end) => {
            let slack = number(b, alignment - 1);
            let mask = number(b, -alignment);
            let padded = apply(b, &arith::ADDI, end, slack);
            apply(b, &arith::ANDI, padded, mask)
        }
        None => number(b, 0),
    };
    *end = Some(apply(b, &arith::ADDI, start, bytes));
    start
}

fn record_place(
    cx: &Context,
    body: &mut Body,
    id: OpId,
    offset: ValueId,
    alignment: i64,
    own_name: Option<Name>,
) {
    let op = body.op(cx, id);
    let slot = SharedMemory::SLOT;
    let operands = [op.operands().ids, &[offset]].concat();
    let segments = [op.segments()[0], op.segments()[1], 1];
    body.set_operands(id, &operands, &segments);
    if let Some(name) = own_name {
        body.set_prop(id, slot.bindc_name, Some(cx.string(&cx[name])));
        body.set_prop(id, slot.is_static, Some(lowtide_ir::Attr::UNIT));
        body.set_prop(id, slot.alignment, Some(cx.int(Type::I64, alignment)));
    }
}

fn define_global(b: &mut Builder<'_>, name: Name, size: i64, alignment: i64) {
    let cx = b.cx;
    let slot = fir::Global::SLOT;
    let mut body = Box::<Body>::default();
    let zeroes = cx.splat(cx.vector_type(&[size.max(1)], Type::I8), cx.int(Type::I8, 0));
    b.op(fir::Global::def())
        .regions(&[body.new_region()])
        .nested(Some(body))
        .set(slot.sym_name, name)
        .set(slot.ty, cx.dialect_type(&types::ARRAY, &[Type::I8], &[size.max(1)], &[]))
        .set(slot.linkage, cx.name("internal"))
        .set(slot.value, zeroes)
        .set(slot.memory, Memory::Shared)
        .set(slot.alignment, alignment)
        .emit();
}
