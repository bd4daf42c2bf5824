//! Finds the functions and globals that a run needs, and gives each an address.

use lowtide_ir::{Loc, Name, Op, Result, SymbolTable, bail};
use lowtide_targets::chips::Vendor;
use lowtide_targets::spaces::{CONSTANT_SPACE, WORKGROUP_SPACE};
use lowtide_targets::{DataLayout, llvm};
use rustc_hash::FxHashMap;

use super::{Decoder, Meanings};
use crate::machine::{Closure, Code, Settings, no_room};
use crate::memory::{GlobalMemory, Home, Space, in_rank, index_of};
use crate::program::launch::Kernel;
use crate::program::{DYNAMIC_VARIABLE, Function, Program, Register, Routine, Site, Variable};

/// LLVM aligns a large variable in workgroup memory for the widest access.
const VECTOR_ALIGNMENT: u64 = 16;
/// An address here always takes 64 bits.
const WIDE_POINTERS: &str = "p2:64:64-p3:64:64-p5:64:64-p6:64:64";

pub struct Loader<'a, 'm> {
    pub settings: Settings<'a>,
    pub(super) meanings: Meanings,
    pub layout: DataLayout,
    /// Whether a kernel may load straight to LDS.
    pub has_loads_to_lds: bool,
    /// Whether launches work on the caller's own memory.
    pub has_loans: bool,
    pub(super) memory: &'m mut GlobalMemory,
    /// The device modules, and then the host's.
    modules: Vec<(Op<'a>, SymbolTable<'a>)>,
    devices: usize,
    pub program: Program,
    routines: Vec<Closure>,
    addresses: FxHashMap<(usize, Name), u64>,
    /// What each function is to be decoded from: a module, an op, and the global that it initializes.
    sources: Vec<(usize, Op<'a>, Option<u64>)>,
    sites: FxHashMap<u64, Site>,
}

impl<'a, 'm> Loader<'a, 'm> {
    pub fn new(
        settings: Settings<'a>,
        meanings: Meanings,
        devices: &[Op<'a>],
        host: Option<Op<'a>>,
        memory: &'m mut GlobalMemory,
    ) -> Self {
        let layout = DataLayout::parse(&format!("{}-{WIDE_POINTERS}", settings.chip.vendor.data_layout()));
        let mut has_loads_to_lds = false;
        for module in devices.iter().filter(|_| settings.is_checked && settings.chip.vendor == Vendor::Amd) {
            module.walk(&mut |op| {
                let called = op.to::<llvm::CallIntrinsic>().map(|call| &*op.cx[call.intrinsic()]);
                has_loads_to_lds |= called.unwrap_or(op.def().name.as_bytes()).ends_with(b".lds");
                let assembly = op.to::<llvm::InlineAsm>().map(|assembly| &op.cx[assembly.text()]);
                has_loads_to_lds |= assembly.is_some_and(|text| text.windows(3).any(|word| word == b"lds"));
            });
        }
        let dynamic = Variable { size: 0, alignment: VECTOR_ALIGNMENT, loc: Loc::UNKNOWN };
        Self {
            settings,
            meanings,
            has_loads_to_lds,
            has_loans: false,
            routines: Vec::new(),
            layout: layout.expect("the vendors' layouts are well formed"),
            memory,
            modules: devices
                .iter()
                .copied()
                .chain(host)
                .map(|module| (module, SymbolTable::new(module)))
                .collect(),
            devices: devices.len(),
            program: Program {
                workgroup_variables: vec![dynamic; 2],
                sites: vec![Loc::UNKNOWN],
                ..Program::default()
            },
            addresses: FxHashMap::default(),
            sources: Vec::new(),
            sites: FxHashMap::default(),
        }
    }

    /// Also gives the functions that must run first, to give globals their values.
    pub fn finish(mut self) -> (Code, Vec<usize>) {
        while let Some(&(module, op, initializes)) = self.sources.get(self.program.functions.len()) {
            let function: Function = Decoder::function(&mut self, module, op, initializes);
            self.program.functions.push(function);
        }
        (
            Code { program: self.program, routines: self.routines },
            (0..self.sources.len()).filter(|&function| self.sources[function].2.is_some()).collect(),
        )
    }

    pub(super) fn is_host(&self, module: usize) -> bool {
        module == self.devices
    }

    /// The number of a function that has a body.
    pub fn function(&mut self, module: usize, op: Op<'a>) -> usize {
        let mut add = || {
            self.sources.push((module, op, None));
            Space::Code.start(self.sources.len() - 1)
        };
        index_of(match op.symbol_name() {
            Some(name) => *self.addresses.entry((module, name)).or_insert_with(add),
            None => add(),
        })
    }

    pub fn kernel(&mut self, module: usize, op: Op<'a>) -> usize {
        let kernel = Kernel::new(op, self.function(module, op));
        self.program.kernels.push(kernel);
        self.program.kernels.len() - 1
    }

    /// The kernel that a path such as `@kernels::@gemm` names.
    pub fn find_kernel(&mut self, path: &[Name]) -> Option<(usize, llvm::Func<'a>)> {
        let [.., module, name] = *path else { return None };
        let module =
            self.modules[..self.devices].iter().position(|known| known.0.symbol_name() == Some(module))?;
        let op = self.symbol(module, name)?.to::<llvm::Func>().filter(|op| !op.body().is_empty())?;
        Some((self.kernel(module, *op), op))
    }

    pub fn symbol(&self, module: usize, name: Name) -> Option<Op<'a>> {
        self.modules[module].1.get(name)
    }

    pub fn site(&mut self, loc: Loc) -> Site {
        *self.sites.entry(loc.identity()).or_insert_with(|| {
            self.program.sites.push(loc);
            Site(self.program.sites.len() as u32 - 1)
        })
    }

    pub(super) fn routine(&mut self, closure: Closure) -> Routine {
        self.routines.push(closure);
        Routine(self.routines.len() as u32 - 1)
    }
}

impl<'a> Decoder<'_, 'a, '_> {
    /// Where a variable lies in workgroup memory depends on the kernel.
    pub fn pointer_to(&mut self, name: Name) -> Result<Register> {
        let address = self.address_of(name)?;
        if Space::of(address) != Space::Workgroup {
            return Ok(self.constant(address));
        }
        Ok(self.per_wave(move |step| {
            step.block
                .grid
                .layout
                .map_or(0, |layout| in_rank(layout.address_of(index_of(address)), step.block.rank))
        }))
    }

    pub fn address_of(&mut self, name: Name) -> Result<u64> {
        let key = (self.module, name);
        let symbol = self.loader.symbol(self.module, name);
        let address = match (self.loader.addresses.get(&key), symbol.and_then(Op::to), symbol) {
            (Some(&address), ..) => address,
            (_, Some(global), _) => self.place_global(global)?,
            (_, _, Some(op)) if op.is::<llvm::Func>() && !op.region(0).is_empty() => {
                Space::Code.start(self.loader.function(self.module, op))
            }
            _ => return Err(self.unmodelled(format_args!(" of '{}', which has no body,", &self.cx[name]))),
        };
        match Space::of(address) {
            Space::Code => self.function.callees.push(index_of(address)),
            Space::Workgroup => self.function.workgroup_variables.push(index_of(address)),
            Space::Global | Space::Stack => {}
        }
        Ok(address)
    }

    fn place_global(&mut self, global: llvm::Global<'a>) -> Result<u64> {
        let size = self.size_of(global.ty())?;
        let key = (self.module, global.sym_name());
        if global.space() == WORKGROUP_SPACE && !self.is_host {
            let variables = &mut self.loader.program.workgroup_variables;
            let stated = global.alignment().map_or(1, |bytes| bytes as u64);
            let alignment = stated.max(size.clamp(1, VECTOR_ALIGNMENT).next_power_of_two());
            match size {
                0 => {
                    variables[DYNAMIC_VARIABLE].alignment =
                        variables[DYNAMIC_VARIABLE].alignment.max(alignment)
                }
                _ => variables.push(Variable { size, alignment, loc: global.loc() }),
            }
            let address =
                Space::Workgroup.start(if size > 0 { variables.len() - 1 } else { DYNAMIC_VARIABLE });
            return Ok(*self.loader.addresses.entry(key).or_insert(address));
        }
        let returned = global.initializer().terminator().and_then(|end| end.operands().get(0));
        if global.value().is_none() && returned.is_none() && global.linkage() == llvm::Linkage::External {
            bail!(self.loc(), "'{}' is declared, and nothing in this run defines it", &self.cx[key.1]);
        }
        let address = self
            .loader
            .memory
            .allocate(size, false, global.loc())
            .ok_or_else(|| no_room(size, global.loc()))?;
        let is_host = self.loader.is_host(self.module);
        let allocation = self.loader.memory.get_mut(address);
        allocation.home = if is_host { Home::Host } else { Home::Device };
        allocation.is_constant = global.constant() || (global.space() == CONSTANT_SPACE && !is_host);
        self.loader.addresses.insert(key, address);
        self.loader.program.globals.push((key.1, address));
        match global.value() {
            Some(value) => self.write_value(global.ty(), value, address)?,
            None if returned.is_some_and(|value| value.defined_by::<llvm::BlankValue>().is_none()) => {
                self.loader.sources.push((self.module, *global, Some(address)));
            }
            None => {}
        }
        Ok(address)
    }
}
