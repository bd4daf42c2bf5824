//! The PTX version that a module's inline assembly needs. An op states its own, in its row.

use lowtide_ir::{ByteSlice, Op};
use lowtide_targets::llvm;

use super::own_features;

/// The lowest version, times ten, that the module's assembly, its intrinsics by name and its functions' features allow.
pub fn needed(module: Op<'_>, sm: u32) -> u32 {
    let cx = module.cx;
    let mut texts = rustc_hash::FxHashSet::default();
    let mut version = 0;
    module.walk(&mut |op| {
        texts.extend(op.to::<llvm::InlineAsm>().map(|assembly| cx[assembly.text()].as_bytes()));
        texts.extend(
            op.to::<llvm::CallIntrinsic>().and_then(|call| cx[call.intrinsic()].strip_prefix(b"llvm.nvvm.")),
        );
    });
    let lines = module.attr("llvm.module_asm").and_then(|lines| lines.as_array(cx)).unwrap_or_default();
    texts.extend(lines.iter().filter_map(|line| Some(line.as_str(cx)?.as_bytes())));
    for list in module.children().filter_map(Op::to).flat_map(own_features) {
        let stated = list
            .split_str(",")
            .filter_map(|feature| feature.strip_prefix(b"+ptx")?.to_str().ok()?.parse().ok());
        // A later LLVM's clang may name a version that ours cannot write.
        version = stated.fold(version, u32::max).min(lowtide_targets::chips::LATEST_PTX);
    }
    texts
        .into_iter()
        .map(|text| lowtide_ptx::version::of_text(&text.to_str_lossy(), sm))
        .fold(version, u32::max)
}
