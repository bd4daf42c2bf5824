//! Turns each `gpu.launch` into a kernel in a `gpu.module`, and a `gpu.launch_func` of it.

use lowtide_dialects::{dlti, gpu, memref};
use lowtide_ir::{
    Attr, Body, Builder, Context, Mapping, Name, Op, OpId, Result, SymbolTable, Traits, Value, ValueId, bail,
    ensure,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel;
use crate::{Action, Anchor, Options, Pass, PassOption};

pub(super) const PASS: Pass = Pass {
    name: "gpu-kernel-outlining",
    summary: "Turns each gpu.launch into a kernel and a gpu.launch_func",
    anchor: "builtin.module",
    options: &[PassOption::text("data-layout-str", "", "A #dlti.dl_spec for each new module")],
    action: Action::Run(run),
};

fn run(anchor: Anchor<'_>, given: &Options) -> Result<()> {
    let text = Some(given.text("data-layout-str")).filter(|text| !text.is_empty());
    let data_layout = text.map(|text| anchor.cx.parse_attr(text)).transpose()?;
    let is_spec = data_layout.is_none_or(|layout| dlti::Spec::of(anchor.cx, layout).is_some());
    ensure!(is_spec, anchor.op().loc(), "the option 'data-layout-str' must be a #dlti.dl_spec");
    outline_launches(anchor.cx, anchor.body, anchor.id, Outlining { data_layout, ..Outlining::default() })
}

#[derive(Clone, Copy, Default)]
pub struct Outlining {
    /// The data layout that each new module gets.
    pub data_layout: Option<Attr>,
    /// Constants from outside are repeated in the kernel. It still takes them as arguments, as upstream's does.
    pub repeats_constants: bool,
    /// Likewise subviews, so that a checked run sees what they are views of. The kernel takes their operands too.
    pub repeats_subviews: bool,
}

/// Outlines the launches in the functions of `module`.
pub fn outline_launches(cx: &Context, body: &mut Body, module: OpId, options: Outlining) -> Result<()> {
    let has_launch = |op: Op<'_>| {
        op.nested().is_some_and(|inner| inner.linked_ops().any(|id| inner.op(cx, id).is::<gpu::Launch>()))
    };
    let children = || body.op(cx, module).children();
    let hosts: Vec<_> =
        children().filter(|&op| op.has(Traits::FUNCTION) && has_launch(op)).map(|op| op.id).collect();
    if hosts.is_empty() {
        return Ok(());
    }
    let symbols = children().filter_map(|op| Some((op.symbol_name()?, op.id))).collect();
    body.set_attr(cx, module, gpu::CONTAINER_MODULE, Some(Attr::UNIT));
    let Some(members) = body.nested_mut(module) else { return Ok(()) };
    let mut outliner = Outliner { cx, members, symbols, options, next_suffix: 0 };
    hosts.into_iter().try_for_each(|host| outliner.function(host))
}

struct Outliner<'a> {
    cx: &'a Context,
    members: &'a mut Body,
    symbols: FxHashMap<Name, OpId>,
    options: Outlining,
    next_suffix: u32,
}

impl Outliner<'_> {
    fn function(&mut self, host: OpId) -> Result<()> {
        let cx = self.cx;
        let mut launches = Vec::new();
        let mut last = host;
        inner_first(self.members.op(cx, host), &mut launches);
        let mut tokens = FxHashMap::default();
        for launch in launches {
            let function = self.members.op(cx, host);
            let Some(op) = function.nested().and_then(|body| body.op(cx, launch).to::<gpu::Launch>()) else {
                continue;
            };
            let host_name = function.symbol_name().map_or(&b""[..], |name| &cx[name]);
            let name = op.function().unwrap_or_else(|| cx.name([host_name, b"_kernel"].concat()));
            let mut captured = captured_values(*op);
            let wanted_module = op.module();
            let subviews =
                if self.options.repeats_subviews { capture_sources(&mut captured) } else { Vec::new() };
            let constants = captured.iter().filter_map(|value| value.defining_op());
            let constants = constants.filter(|op| self.options.repeats_constants && op.has(Traits::CONSTANT));
            let mut kernel = kernel::build(op, &captured, constants.chain(subviews));
            let captured: Vec<_> = captured.iter().map(|value| value.id).collect();
            let loc = op.loc();

            let existing = wanted_module.and_then(|name| self.symbols.get(&name).copied());
            let home = match existing.filter(|&id| self.members.op(cx, id).is::<gpu::Module>()) {
                Some(home) => home,
                None => {
                    last = self.new_module(wanted_module.unwrap_or(name), last, loc);
                    last
                }
            };
            let name = self.move_into(home, name, &mut kernel)?;
            let path = [self.members.op(cx, home).symbol_name().unwrap_or(name), name];
            if let Some(body) = self.members.nested_mut(host) {
                tokens.extend(kernel::launch_in_place_of(cx, body, launch, &path, &captured));
            }
        }
        if let Some(body) = self.members.nested_mut(host).filter(|_| !tokens.is_empty()) {
            body.replace_uses(|value: ValueId| *tokens.get(&value).unwrap_or(&value));
        }
        Ok(())
    }

    fn new_module(&mut self, name: Name, after: OpId, loc: lowtide_ir::Loc) -> OpId {
        let cx = self.cx;
        let mut body = Body::default();
        let name = unused_name(cx, name, &mut self.next_suffix, |name| self.symbols.contains_key(&name));
        let (region, _) = Builder::new(cx, &mut body).new_region(&[]);
        let mut builder = Builder { loc, ..Builder::new(cx, self.members) };
        builder.move_after(after);
        let attrs = self.options.data_layout.map(|layout| cx.dict(&[(cx.name("dlti.dl_spec"), layout)]));
        let module = builder.op(gpu::Module::def()).set(gpu::Module::SLOT.sym_name, name).attrs(attrs);
        let module = module.regions(&[region]).nested(Some(Box::new(body))).emit();
        self.symbols.insert(name, module);
        module
    }

    /// Adds the kernel to `home`, with a copy of each symbol that it uses. Returns the name that it gets.
    fn move_into(&mut self, home: OpId, name: Name, kernel: &mut lowtide_ir::Module) -> Result<Name> {
        let cx = self.cx;
        let present = SymbolTable::new(self.members.op(self.cx, home));
        let mut needed = vec![kernel.op(cx)];
        let mut seen = FxHashSet::default();
        let mut done = 0;
        while let Some(&user) = needed.get(done) {
            let mut used = Vec::new();
            user.walk(&mut |op| {
                used.extend(
                    op.symbol_uses().into_iter().filter(|path| path.len() == 1).map(|path| (op, path[0])),
                )
            });
            for (op, symbol) in
                used.into_iter().filter(|entry| present.get(entry.1).is_none() && seen.insert(entry.1))
            {
                match self.symbols.get(&symbol) {
                    Some(&definition) => needed.push(self.members.op(cx, definition)),
                    None if op.is_unregistered() => {}
                    None => bail!(op, "refers to '@{}', which the module does not define", &cx[symbol]),
                }
            }
            done += 1;
        }
        let name = unused_name(cx, name, &mut 0, |name| present.get(name).is_some() || seen.contains(&name));
        let mut copies = Body::default();
        let mut copier = Builder::new(cx, &mut copies);
        let copied: Vec<_> =
            needed[1..].iter().map(|&op| copier.clone_op(op, &mut Mapping::default())).collect();
        let block = self.members.op(cx, home).region(0).entry().map(|block| block.id);

        kernel.body.set_prop(kernel.root, gpu::Func::SLOT.sym_name, Some(cx.string(&cx[name])));
        if let Some(body) = self.members.nested_mut(home) {
            let mut builder = Builder { block, ..Builder::new(cx, body) };
            builder.take_op(&mut kernel.body, kernel.root);
            copied.into_iter().for_each(|op| _ = builder.take_op(&mut copies, op));
        }
        Ok(name)
    }
}

fn unused_name(cx: &Context, wanted: Name, suffix: &mut u32, is_taken: impl Fn(Name) -> bool) -> Name {
    let mut name = wanted;
    while is_taken(name) {
        name = cx.name([&*cx[wanted], format!("_{suffix}").as_bytes()].concat());
        *suffix += 1;
    }
    name
}

/// The launches inside `op` that share its body. One that is nested in another comes before it.
fn inner_first(op: Op<'_>, launches: &mut Vec<OpId>) {
    for child in op.children().filter(|child| child.nested().is_none()) {
        inner_first(child, launches);
        launches.extend(child.is::<gpu::Launch>().then_some(child.id));
    }
}

/// The subviews that make the `captured` values, each after its source. Their operands are captured too.
fn capture_sources<'a>(captured: &mut Vec<Value<'a>>) -> Vec<Op<'a>> {
    let mut subviews = Vec::new();
    let mut seen = FxHashSet::default();
    for value in captured.iter() {
        let start = subviews.len();
        let chain =
            std::iter::successors(value.defined_by::<memref::SubView>(), |view| view.source().defined_by());
        subviews.extend(chain.take_while(|view| seen.insert(view.id)).map(Op::from));
        subviews[start..].reverse();
    }
    let mut passed: FxHashSet<_> = captured.iter().map(|value| value.id).collect();
    captured.extend(
        subviews.iter().flat_map(|view| view.operands().iter()).filter(|value| passed.insert(value.id)),
    );
    subviews
}

/// The values from outside that the regions of `op` use, in the order of their first use.
pub fn captured_values(op: Op<'_>) -> Vec<Value<'_>> {
    fn visit<'a>(op: Op<'a>, uses: &mut Vec<Value<'a>>, inside: &mut FxHashSet<ValueId>) {
        for block in op.regions().filter(|_| op.nested().is_none()).flat_map(|region| region.blocks()) {
            inside.extend(block.arguments().ids);
            for child in block.ops() {
                visit(child, uses, inside);
                uses.extend(child.operands().iter());
                inside.extend(child.results().ids);
            }
        }
    }
    let mut uses = Vec::new();
    let mut seen = FxHashSet::default();
    visit(op, &mut uses, &mut seen);
    uses.retain(|value| seen.insert(value.id));
    uses
}
