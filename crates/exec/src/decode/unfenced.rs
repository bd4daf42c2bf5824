//! Which `wgmma`s take a register that was written after the last `wgmma.fence`.
//!
//! Compilers move pure arithmetic across a fence, and `ptxas` mends that. So a write counts only if it cannot come
//! before the fence: it is a load after it, or is computed from such a load or from a product after it.

use lowtide_ir::{ByteSlice, Loc, Op, Type};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;

use super::{Decoder, index};

/// The stretches of code between fences are numbered from 1.
#[derive(Clone, Copy, Default)]
struct Origin {
    /// The earliest stretch in which the value can exist.
    stretch: u32,
    /// The same for the latest op that has written a part of it, with that op. Moves and products write nothing.
    writer: Option<(u32, Loc)>,
}

impl Origin {
    fn merged(self, other: Self) -> Self {
        let writer = self.writer.into_iter().chain(other.writer).max_by_key(|writer| writer.0);
        Self { stretch: self.stretch.max(other.stretch), writer }
    }
}

fn is_move(op: Op<'_>) -> bool {
    op.def() == &llvm::BITCAST
        || op.is::<llvm::ExtractValue>()
        || op.is::<llvm::InsertValue>()
        || op.is::<llvm::ExtractElement>()
        || op.is::<llvm::InsertElement>()
        || op.is::<llvm::ShuffleVector>()
}

/// That of the op or of what it calls, without LLVM's prefix.
fn name_of(op: Op<'_>) -> &[u8] {
    let intrinsic = op.to::<llvm::CallIntrinsic>().map(|call| call.intrinsic());
    let called = intrinsic.or_else(|| op.to::<llvm::Call>()?.callee());
    let name = called.map_or(op.def().name.as_bytes(), |name| op.cx[name].as_bytes());
    name.strip_prefix(b"llvm.").unwrap_or(name)
}

impl Decoder<'_, '_, '_> {
    /// For a `wgmma`, the op that writes one of its registers with no fence between the two.
    pub fn unfenced_writer(&self) -> Option<Loc> {
        let writers = self.unfenced.get_or_init(|| self.unfenced_writers());
        writers.get(&index(self.op.results().get(0)?)).copied()
    }

    /// By the product's result. Blocks come in an order that only a loop goes back in, so a path from a writer to a
    /// later op need not pass a fence that comes before the one or after the other.
    fn unfenced_writers(&self) -> FxHashMap<usize, Loc> {
        let mut origins = vec![Origin::default(); self.uses.len()];
        let mut writers = FxHashMap::default();
        let mut stretch = 1;
        for op in self.loops.blocks.iter().flat_map(|block| block.ops()) {
            let name = name_of(op);
            let is_product = name.starts_with(b"lowtide.wgmma.");
            // The other operands of a product are descriptors and flags.
            let inputs = op.operands().iter().filter(|operand| !is_product || operand.ty() == Type::I32);
            let input = inputs.map(|operand| origins[index(operand)]).fold(Origin::default(), Origin::merged);
            let may_fence =
                op.is::<llvm::Call>() && !name.starts_with(b"nvvm.") && !name.starts_with(b"__nv_");
            if may_fence || name.starts_with(b"nvvm.wgmma.fence") {
                stretch += 1;
                continue;
            }
            let is_load = op.is::<llvm::Load>() || name.starts_with(b"nvvm.ldmatrix");
            let earliest = if is_load || is_product { stretch } else { input.stretch };
            let writer =
                if is_move(op) { input.writer } else { (!is_product).then_some((earliest, op.loc())) };
            for result in op.results().iter() {
                origins[index(result)] = Origin { stretch: earliest, writer };
                let unfenced = input.writer.filter(|writer| is_product && writer.0 == stretch);
                writers.extend(unfenced.map(|writer| (index(result), writer.1)));
            }
        }
        writers
    }
}
