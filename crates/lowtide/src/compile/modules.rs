//! Finding the device code in an input, and joining several modules of it into one.

use lowtide_dialects::{builtin, dlti, gpu};
use lowtide_ir::{Body, Builder, Context, Loc, Module, Name, Op, OpId, Result, SymbolTable, Traits};
use lowtide_lower::{DeviceOptions, Frontend};
use lowtide_passes::Anchor;
use lowtide_passes::gpu::{Outlining, outline_launches};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;

use crate::front_ends::{self, MadeFor};
use crate::registry::FRONTENDS;
use lowtide_codegen::{is_kernel, is_seen_by_host, rename_symbols};

pub struct Found {
    pub module: Module,
    /// From the nearest data layout around the module that has one.
    pub outer_index_width: Option<u32>,
    pub made_for: MadeFor,
}

impl Found {
    pub fn lower(
        self,
        cx: &Context,
        options: DeviceOptions,
        frontend: Option<&'static Frontend>,
    ) -> Result<Module> {
        let Self { mut module, outer_index_width, made_for } = self;
        made_for.fit(cx, &mut module, options.chip)?;
        let anchor = Anchor { cx, body: &mut module.body, id: module.root, outer_index_width };
        lowtide_lower::lower_for_chip(anchor, options, frontend).map(|()| module)
    }
}

/// A source with its launches outlined and each `gpu.module` moved out. A plain module of kernels counts as one.
pub struct Input {
    /// What is left, unless all of it was device code.
    pub host: Option<Module>,
    pub devices: Vec<Found>,
    pub frontend: Option<&'static Frontend>,
}

impl Input {
    pub fn read(cx: &Context) -> Result<Self> {
        Self::read_with(cx, Outlining { repeats_constants: true, ..Outlining::default() })
    }

    /// For a run of `@main`, where no caller sees which arguments a launch's kernel takes.
    pub fn read_program(cx: &Context) -> Result<Self> {
        Self::read_with(cx, Outlining { repeats_constants: true, repeats_subviews: true, data_layout: None })
    }

    fn read_with(cx: &Context, outlining: Outlining) -> Result<Self> {
        if front_ends::is_llvm_ir(&cx.source) {
            let (module, made_for) = front_ends::read_llvm_ir(cx)?;
            let has_code =
                module.op(cx).children().any(|op| op.is::<llvm::Func>() && !op.region(0).is_empty());
            lowtide_ir::ensure!(
                has_code,
                Loc::UNKNOWN,
                "there is nothing to compile: this LLVM IR defines no function"
            );
            let devices = vec![Found { module, outer_index_width: None, made_for }];
            return Ok(Self { host: None, devices, frontend: None });
        }
        let mut host = front_ends::read_mlir(cx)?;
        let frontend = FRONTENDS.iter().copied().find(|frontend| (frontend.claims)(host.op(cx)));
        if let Some(frontend) = frontend {
            (frontend.prepare)(Anchor::new(cx, &mut host.body, host.root))?;
        }
        let mut devices = Vec::new();
        front_ends::find_kernels(cx, &mut host.body, host.root)?;
        let has_host = !is_device_module(host.op(cx));
        search(cx, &mut host.body, host.root, outlining, None, &mut devices)?;
        Ok(Self { host: has_host.then_some(host), devices, frontend })
    }
}

fn is_device_module(op: Op<'_>) -> bool {
    op.is::<gpu::Module>() || (op.is::<builtin::Module>() && op.children().any(is_kernel))
}

fn search(
    cx: &Context,
    body: &mut Body,
    id: OpId,
    outlining: Outlining,
    outer_index_width: Option<u32>,
    found: &mut Vec<Found>,
) -> Result<()> {
    let op = body.op(cx, id);
    if is_device_module(op) {
        let mut alone = Body::default();
        let root = Builder::new(cx, &mut alone).take_op(body, id);
        let mut module = Module { body: alone, root };
        front_ends::bufferize(cx, &mut module)?;
        found.push(Found { made_for: MadeFor::of_mlir(module.op(cx)), module, outer_index_width });
    } else if op.is::<builtin::Module>() || op.is::<front_ends::Executable>() {
        outline_launches(cx, body, id, outlining)?;
        let members: Vec<_> =
            body.op(cx, id).children().filter(|op| op.has(Traits::SYMBOL_TABLE)).map(|op| op.id).collect();
        let index_width = dlti::index_width(body.op(cx, id)).or(outer_index_width);
        if let Some(inner) = body.nested_mut(id) {
            for member in members {
                front_ends::find_kernels(cx, inner, member)?;
                search(cx, inner, member, outlining, index_width, found)?;
            }
        }
    }
    Ok(())
}

fn name_of(cx: &Context, found: &Found) -> String {
    found.module.op(cx).symbol_name().map(|name| cx[name].to_string()).unwrap_or_default()
}

pub fn only_named(cx: &Context, mut modules: Vec<Found>, name: &str) -> Result<Vec<Found>> {
    let names: Vec<_> = modules.iter().map(|module| name_of(cx, module)).collect();
    modules.retain(|module| name_of(cx, module) == name);
    if modules.is_empty() {
        let error = Loc::UNKNOWN.error(format_args!("there is no gpu.module called '{name}'"));
        return Err(error.note(format_args!("there are: {}", names.join(", "))));
    }
    Ok(modules)
}

/// Joins lowered modules. One that defines a name which the host sees in an earlier one cannot be joined to that.
pub fn merge(cx: &Context, modules: Vec<Module>, may_stay_apart: bool) -> Result<Vec<Module>> {
    let mut groups: Vec<Group> = Vec::new();
    for module in modules {
        let clash = groups.last().and_then(|group| group.clash(module.op(cx)));
        match (groups.last_mut(), clash) {
            (Some(group), None) => group.absorb(cx, module),
            (_, Some((later, earlier))) if !may_stay_apart => {
                let name = later.symbol_name().map(|name| &cx[name]).unwrap_or_default();
                let error = later
                    .loc()
                    .error(format_args!("two modules define '{name}', so they cannot make one output"));
                return Err(error
                    .note_at(earlier, "the other is here")
                    .note("compile them one by one, with --module NAME"));
            }
            _ => groups.push(Group::new(cx, module)),
        }
    }
    Ok(groups.into_iter().map(|group| group.module).collect())
}

struct Group {
    module: Module,
    symbols: FxHashMap<Name, OpId>,
}

impl Group {
    fn new(cx: &Context, module: Module) -> Self {
        let symbols = module.op(cx).children().filter_map(|op| Some((op.symbol_name()?, op.id))).collect();
        Self { module, symbols }
    }

    fn member<'a>(&'a self, cx: &'a Context, name: Name) -> Option<Op<'a>> {
        Some(self.module.op(cx).nested()?.op(cx, *self.symbols.get(&name)?))
    }

    fn clash<'a>(&self, other: Op<'a>) -> Option<(Op<'a>, Loc)> {
        other.children().find_map(|later| {
            let earlier = self.member(other.cx, later.symbol_name()?)?;
            (keeps_name(later) && keeps_name(earlier) && !same_declaration(later, earlier))
                .then_some((later, earlier.loc()))
        })
    }

    fn absorb(&mut self, cx: &Context, mut other: Module) {
        let theirs = SymbolTable::new(other.op(cx));
        let mut suffix = self.symbols.len();
        let mut our_renames = FxHashMap::default();
        let mut their_renames = FxHashMap::default();
        let mut moved = Vec::new();
        for op in other.op(cx).children() {
            if let Some((name, earlier)) =
                op.symbol_name().and_then(|name| Some((name, self.member(cx, name)?)))
            {
                if same_declaration(op, earlier) {
                    continue;
                }
                let mut candidates = std::iter::repeat_with(|| {
                    suffix += 1;
                    cx.name([&*cx[name], format!("_{suffix}").as_bytes()].concat())
                });
                let unused =
                    candidates.find(|&name| !self.symbols.contains_key(&name) && theirs.get(name).is_none());
                if keeps_name(op) { &mut our_renames } else { &mut their_renames }
                    .insert(name, unused.unwrap_or(name));
            }
            moved.push(op.id);
        }
        rename_symbols(cx, &mut self.module, &our_renames);
        rename_symbols(cx, &mut other, &their_renames);
        for (old, new) in our_renames {
            let member = self.symbols.remove(&old);
            self.symbols.extend(member.map(|member| (new, member)));
        }

        let block = self.module.op(cx).region(0).entry().map(|block| block.id);
        let (Some(ours), Some(theirs)) =
            (self.module.body.nested_mut(self.module.root), other.body.nested_mut(other.root))
        else {
            return;
        };
        for op in moved {
            let op = Builder { block, ..Builder::new(cx, ours) }.take_op(theirs, op);
            self.symbols.extend(ours.op(cx, op).symbol_name().map(|name| (name, op)));
        }
    }
}

/// The host or a library knows the symbol by its name.
fn keeps_name(op: Op<'_>) -> bool {
    is_declaration(op)
        || (is_seen_by_host(op) && !op.to::<llvm::Global>().is_some_and(llvm::Global::constant))
}

fn is_declaration(op: Op<'_>) -> bool {
    let has_no_value =
        |global: llvm::Global<'_>| global.value().is_none() && global.linkage() == llvm::Linkage::External;
    op.regions().all(|region| region.is_empty())
        && (op.is::<llvm::Func>() || op.to().is_some_and(has_no_value))
}

fn same_declaration(a: Op<'_>, b: Op<'_>) -> bool {
    let ty = |op: Op<'_>| op.attr_of::<llvm::LlvmSignature>().or(op.attr_of::<lowtide_ir::def::AnyType>());
    is_declaration(a) && is_declaration(b) && ty(a) == ty(b)
}
