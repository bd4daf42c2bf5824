//! PTX on the CPU: as the source, in place of a source's own code, or inline.

use lowtide_dialects::function::argument_attrs;
use lowtide_ir::{Context, Loc, Module, Op, Result, SymbolTable, ensure};
use lowtide_lower::{Conversion, Lowering, Options, Outputs, Rule, rules};
use lowtide_ptx::{Entry, Text};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;

use crate::Source;
use crate::compile::{Found, Input};
use crate::front_ends::MadeFor;

/// Whatever has kernels to run.
pub fn read_kernels(cx: &Context) -> Result<Input> {
    let text = &cx.source.text;
    if !lowtide_ptx::is_ptx(text) {
        return Input::read(cx);
    }
    let module = lowtide_ptx::read(cx, Text { text, file: None }, None)?;
    let made_for = MadeFor::of_ptx(lowtide_ptx::target(text).and_then(Chip::named));
    Ok(Input {
        host: None,
        devices: vec![Found { module, outer_index_width: None, made_for }],
        frontend: None,
    })
}

/// The module of `code`, whose kernel takes the arguments of the lowered `kernel`.
pub fn in_place_of(kernel: Op<'_>, code: &Source, chip: &Chip) -> Result<Module> {
    let cx = kernel.cx;
    let name = code.name();
    ensure!(
        lowtide_ptx::is_ptx(code.text()),
        Loc::UNKNOWN,
        "{name} is not PTX, which is the only code that runs on the CPU"
    );
    ensure!(
        chip.vendor == Vendor::Nvidia,
        Loc::UNKNOWN,
        "{name} is PTX, and {} does not run that",
        chip.name
    );
    let is_by_value =
        |index| argument_attrs(kernel, index).is_some_and(|attrs| attrs.get(cx, "llvm.byval").is_some());
    let types = kernel.region(0).arguments().types();
    let entry = Entry {
        name: kernel.symbol_name().map(|name| cx[name].to_string()).unwrap_or_default(),
        parameters: types.enumerate().map(|(index, ty)| (ty, is_by_value(index))).collect(),
    };
    let module = lowtide_ptx::read(cx, Text { text: code.text(), file: Some(name) }, Some(&entry))?;
    let is_there =
        SymbolTable::new(module.op(cx)).get(cx.name(&entry.name)).is_some_and(lowtide_codegen::is_kernel);
    ensure!(is_there, Loc::UNKNOWN, "{name} has no kernel called '{}'", entry.name);
    Ok(module)
}

static INLINE_PTX: &[Rule] = rules![
    llvm::InlineAsm => |op: llvm::InlineAsm<'_>, out: &mut Lowering<'_>| {
        let operands = out.values(op.operands());
        lowtide_ptx::expand(out, op, &operands).map(|result| result.into_iter().collect::<Outputs>())
    },
];

pub fn expand_inline(cx: &Context, module: &mut Module) -> Result<()> {
    Conversion::to_llvm(&[INLINE_PTX], Options::DEFAULT).apply(cx, &mut module.body, module.root)
}
