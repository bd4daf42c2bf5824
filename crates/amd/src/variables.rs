//! A module's variables in global memory, and the tables that its maths reads.

use bstr::BString;
use lowtide_ir::{Op, Result};
use lowtide_kernel::{
    Data, Importer, Space, TABLES, alignment_of, initial_data, public_globals, refusal, space_of,
};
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

fn table_name(number: u16) -> BString {
    format!("lowtide.{}", TABLES[usize::from(number)].name).into()
}

impl Kernel<'_> {
    pub(crate) fn symbol_name(&self, symbol: Symbol) -> BString {
        match symbol {
            Symbol::Global(number) => {
                self.function.op.cx[self.function.symbols[usize::from(number)].sym_name()].into()
            }
            Symbol::Table(number) => table_name(number),
        }
    }
}

/// Those that are public or used, and those that they point to.
pub fn variables(module: Op<'_>, importer: &Importer<'_>, kernels: &[Kernel<'_>]) -> Result<Vec<Variable>> {
    let cx = module.cx;
    let mut pending: Vec<_> =
        public_globals(module).filter(|global| global.space() != WORKGROUP_SPACE).collect();
    let mut tables = std::collections::BTreeSet::new();
    for kernel in kernels {
        for reference in &kernel.references {
            match reference.symbol {
                Symbol::Global(number) => pending.push(kernel.function.symbols[usize::from(number)]),
                Symbol::Table(number) => _ = tables.insert(number),
            }
        }
    }
    let table = |number: u16| {
        let bytes: Vec<_> =
            TABLES[usize::from(number)].words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let size = bytes.len() as u64;
        let data = Data { bytes, pointers: Vec::new() };
        Variable {
            name: table_name(number),
            size,
            alignment: 16,
            data,
            is_constant: true,
            linkage: Linkage::Internal,
        }
    };
    let mut all: Vec<_> = tables.into_iter().map(table).collect();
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
