//! A module's variables in global memory.

use bstr::BString;
use lowtide_ir::{Op, Result};
use lowtide_kernel::{Data, Importer, Space, alignment_of, initial_data, public_globals, refusal, space_of};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::Linkage;
use lowtide_targets::spaces::WORKGROUP_SPACE;
use rustc_hash::FxHashSet;

use crate::Kernel;
use crate::machine::Symbol;

pub struct Variable {
    pub name: BString,
    pub size: u64,
    pub alignment: u64,
    pub data: Data,
    pub is_constant: bool,
    pub linkage: Linkage,
}

impl Kernel<'_> {
    pub(crate) fn symbol_name(&self, symbol: Symbol) -> BString {
        self.function.op.cx[self.function.symbols[symbol.0 as usize].sym_name()].into()
    }
}

/// Those that are public or used, and those that they point to.
pub fn variables(module: Op<'_>, importer: &Importer<'_>, kernels: &[Kernel<'_>]) -> Result<Vec<Variable>> {
    let cx = module.cx;
    let mut pending: Vec<_> =
        public_globals(module).filter(|global| global.space() != WORKGROUP_SPACE).collect();
    for kernel in kernels {
        pending.extend(kernel.references.iter().map(|it| kernel.function.symbols[it.symbol.0 as usize]));
    }
    let mut all = Vec::new();
    let mut seen = FxHashSet::default();
    pending.reverse();
    while let Some(global) = pending.pop() {
        if !seen.insert(global.sym_name()) {
            continue;
        }
        if space_of(global, Vendor::Amd)? == Space::Shared {
            return Err(refusal(*global, "another variable holds its address in workgroup memory"));
        }
        let data = initial_data(global, &importer.layout)?
            .or_else(|| global.linkage().is_local().then(Data::default));
        let data = data.ok_or_else(|| refusal(*global, "nothing defines it"))?;
        for pointer in &data.pointers {
            let target = importer.symbols.get(pointer.symbol).and_then(Op::to);
            pending.push(target.ok_or_else(|| refusal(*global, "it holds the address of a function"))?);
        }
        all.push(Variable {
            name: cx[global.sym_name()].into(),
            size: importer.layout.size(cx, global.ty()).ok_or_else(|| refusal(*global, "it has no size"))?,
            alignment: alignment_of(global, &importer.layout),
            // The loader writes each address.
            is_constant: global.constant() && data.pointers.is_empty(),
            data,
            linkage: global.linkage(),
        });
    }
    Ok(all)
}
