//! Whether a chip can run an op. LLVM aborts on what a chip lacks, so this is asked first.

use std::sync::LazyLock;

use lowtide_ir::{ByteSlice, Op, OpDef, Result};
use rustc_hash::FxHashMap;

use crate::chips::{Chip, Features};
use crate::intrinsic::Intrinsic;
use crate::{DIALECTS, llvm};

/// The ops whose rows have this name, or the longest start of it that ends at a dot.
pub fn ops_calling(name: &str) -> &'static [&'static OpDef] {
    static BY_NAME: LazyLock<FxHashMap<String, Vec<&'static OpDef>>> = LazyLock::new(|| {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for def in DIALECTS.iter().flat_map(|dialect| dialect.ops()) {
            if let Some(row) = def.row::<Intrinsic>() {
                by_name.entry(row.name(def)).or_default().push(def);
            }
        }
        by_name
    });
    let mut starts = std::iter::successors(Some(name), |start| Some(start.rsplit_once('.')?.0));
    starts.find_map(|start| BY_NAME.get(start)).map_or(&[], |defs| defs)
}

/// What a chip must have to run the op.
pub fn features_needed(op: Op<'_>) -> Features {
    let def = op.def();
    let called = op.to::<llvm::CallIntrinsic>().map(|call| op.cx[call.intrinsic()].to_str_lossy());
    let name = called.as_deref().unwrap_or(def.name);
    let vendor = if name.starts_with("rocdl.") || name.starts_with("llvm.amdgcn.") {
        Features::AMD
    } else if name.starts_with("nvvm.") || name.starts_with("llvm.nvvm.") {
        Features::NVIDIA
    } else {
        return Features::empty();
    };
    let own = def.row::<Intrinsic>().map(|row| row.needs | (row.also_needs)(op));
    let by_name = || Some(ops_calling(called.as_deref()?).first()?.row::<Intrinsic>()?.needs);
    vendor | own.or_else(by_name).unwrap_or_default()
}

/// Refuses an op of the other vendor, or one that needs a feature which the chip lacks.
///
/// An immediate that is not constant is refused on export, where constants have been folded.
pub fn check_for_chip(op: Op<'_>, chip: &Chip) -> Result<()> {
    let needed = features_needed(op);
    if chip.has(needed) {
        return Ok(());
    }
    let error = op.error(format_args!("is not supported on {}", chip.name));
    let able: Vec<_> = Chip::having(needed).collect();
    Err(match able[..] {
        [] => error,
        [other, ..] if other.vendor != chip.vendor => {
            error.note(format_args!("it is only for {} chips", other.vendor))
        }
        _ => error.note(format_args!(
            "it runs on {}",
            able.iter().map(|chip| chip.name).collect::<Vec<_>>().join(", ")
        )),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_names_properties_of_its_op() {
        for def in DIALECTS.iter().flat_map(|dialect| dialect.ops()) {
            let parameters = def.row::<Intrinsic>().into_iter().flat_map(Intrinsic::parameters);
            for source in parameters.filter_map(|parameter| parameter.source) {
                assert!(
                    source.parse::<i64>().is_ok() || def.prop_index(source).is_some(),
                    "{}: {source}",
                    def.name
                );
            }
        }
    }
}
