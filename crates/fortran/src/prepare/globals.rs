//! Copying what device code refers to from the host's module.

use lowtide_dialects::func;
use lowtide_ir::{Builder, Mapping, Op, Result, SymbolTable, ensure};
use lowtide_passes::Anchor;
use rustc_hash::FxHashSet;

use crate::fir::{self, types};
use crate::{initial, names};

/// On a call that gives variables their default initialisation: the bytes of one element.
pub const INITIAL_BYTES: &str = "fir.initial_bytes";

/// Declarations of functions are dropped, since the rule for a call declares what it needs.
pub fn gather(device: &mut Anchor<'_>, symbols: &SymbolTable<'_>) -> Result<()> {
    let cx = device.cx;
    let module = device.op();
    let mut present: FxHashSet<_> = module.children().filter_map(Op::symbol_name).collect();
    let mut wanted = Vec::new();
    let mut initialised = Vec::new();
    let mut declarations = Vec::new();
    for member in module.children() {
        declarations.extend(member.to::<func::Func>().filter(|op| op.body().is_empty()).map(|op| op.id));
        let mut ops = Vec::new();
        member.walk(&mut |op| ops.push(op));
        for op in ops {
            let used = op.symbol_uses().into_iter().filter_map(|path| symbols.resolve(path));
            for symbol in used.filter(|symbol| symbol.is::<fir::Global>() || symbol.is::<fir::Local>()) {
                if symbol.symbol_name().is_some_and(|name| present.insert(name)) {
                    symbol.to().map_or(Ok(()), |global| check_variable(op, global))?;
                    wanted.push(symbol);
                }
            }
            if op.to().and_then(fir::Call::callee_name).is_some_and(|name| cx[name] == "_FortranAInitialize")
            {
                let variable =
                    op.operands().get(0).map(|variable| types::referent(cx, fir::origin(variable).ty()));
                let bytes =
                    variable.map(|ty| initial::of_record(op, types::sizes_and_element(cx, ty).1, symbols));
                initialised.push((member.id, op.id, bytes.transpose()?.map(|bytes| cx.string(bytes))));
            }
        }
    }

    let block = module.region(0).entry().map(|block| block.id);
    let Some(members) = device.body.nested_mut(device.id) else { return Ok(()) };
    declarations.into_iter().for_each(|declaration| members.unlink_op(declaration));
    for (function, call, bytes) in initialised {
        members
            .nested_mut(function)
            .into_iter()
            .for_each(|body| body.set_attr(cx, call, INITIAL_BYTES, bytes));
    }
    let mut b = Builder { block, ..Builder::new(cx, members) };
    for symbol in wanted {
        let copy = b.clone_op(symbol, &mut Mapping::default());
        let mut loc = symbol.loc();
        super::places::prefer_fortran(cx, &mut loc);
        b.body.set_loc(copy, loc);
    }
    Ok(())
}

fn check_variable(user: Op<'_>, global: fir::Global<'_>) -> Result<()> {
    let name = names::plain(&user.cx[global.sym_name()]);
    ensure!(
        global.constant() || global.memory().is_some(),
        user.loc(),
        "device code cannot use '{name}', which is in host memory; declare it device, constant or managed"
    );
    ensure!(
        global.value().is_some() || !global.initializer().is_empty(),
        user.loc(),
        "'{name}' is defined in another file, and device code is not linked; give flang its module in the same file"
    );
    Ok(())
}
