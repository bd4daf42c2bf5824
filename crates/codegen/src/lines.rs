//! Line tables that point into the text that was compiled, whatever locations it has written.

use lowtide_ir::{Attr, AttrData, Context, Location, Module, Op, Type};
use lowtide_targets::llvm::{self, DiCompileUnit, DiFile, DiSubprogram, DiSubroutineType};

const DW_LANG_C: i64 = 2;

/// Whether a function has debug information.
pub fn has_scope(function: Op<'_>) -> bool {
    let location = function.loc().written.and_then(|written| written.as_location(function.cx));
    matches!(location, Some(Location::Fused { metadata: Some(_), .. }))
}

pub fn add_line_tables(cx: &Context, module: &mut Module) {
    module.body.for_each_loc(&mut |loc| loc.written = None);
    // The numbers count down, to stay clear of those that the source has.
    let id = |number: usize| Some(cx.attr(AttrData::Distinct(u64::MAX - number as u64, Attr::UNIT)));
    let text = |text: &str| Some(cx.string(text));
    let file = DiFile::build(cx)
        .set_attr(DiFile::SLOT.name, text("source"))
        .set_attr(DiFile::SLOT.directory, text(""));
    let file = Some(file.finish());
    let slot = DiCompileUnit::SLOT;
    let unit = DiCompileUnit::build(cx)
        .set_attr(slot.id, id(0))
        .set_attr(slot.language, Some(cx.int(Type::I32, DW_LANG_C)))
        .set_attr(slot.file, file)
        .set(slot.is_optimized, true)
        .set_attr(slot.emission, text("LineTablesOnly"))
        .finish();
    let functions = module.op(cx).children().filter(|op| op.is::<llvm::Func>() && !op.region(0).is_empty());
    let functions: Vec<_> = functions.map(|op| (op.id, op.loc())).collect();
    let Some(members) = module.body.nested_mut(module.root) else { return };
    for (number, (function, loc)) in functions.into_iter().enumerate() {
        let slot = DiSubprogram::SLOT;
        let scope = DiSubprogram::build(cx)
            .set_attr(slot.id, id(number + 1))
            .set_attr(slot.unit, Some(unit))
            .set_attr(slot.name, text("function"))
            .set_attr(slot.file, file)
            .set_attr(slot.flags, text("Definition"))
            .set_attr(slot.ty, Some(DiSubroutineType::build(cx).finish()));
        let scoped = Location::Fused { parts: [loc.to_attr(cx)][..].into(), metadata: Some(scope.finish()) };
        members.set_loc(function, loc.with_written(cx.location(scoped)));
    }
}
