//! Accesses through AMD's fat pointers, which are calls of its buffer intrinsics.

use lowtide_ir::Type;
use lowtide_ir::number::IntOp;
use lowtide_targets::llvm::{self, AtomicOp, Ordering};
use lowtide_targets::spaces::BUFFER_RESOURCE_SPACE;

use super::State;
use crate::{Access, CalleeKind, Format, Op, Value, Values};

/// The bits of the intrinsics' last operand.
const COHERENT: u32 = 1;
const STREAMING: u32 = 2;
const VOLATILE: u32 = 1 << 31;

fn operation_name(operation: AtomicOp) -> &'static str {
    match operation {
        AtomicOp::Xchg => "swap",
        AtomicOp::And => "and",
        AtomicOp::Or => "or",
        AtomicOp::Xor => "xor",
        AtomicOp::Max => "smax",
        AtomicOp::Min => "smin",
        AtomicOp::UIncWrap => "inc",
        AtomicOp::UDecWrap => "dec",
        other => other.word(),
    }
}

impl State<'_, '_> {
    /// `pointer` is the offset and the descriptor. A failure is kept for the end of the op.
    pub fn access_buffer(&mut self, op: Op, pointer: &[Value], values: &[Value], access: Access) -> Values {
        let cx = self.cx;
        let format = if let Op::Atomic(_, format) = op { format } else { None };
        let element = format.map_or(cx.int_type(8 * u32::from(access.unit)), |format| {
            cx.ty(lowtide_ir::TypeData::Float(format.lane()))
        });
        let count = if format.is_some_and(Format::is_pair) { 2 } else { access.count.into() };
        let ty = if count > 1 { cx.vector_type(&[count], element) } else { element };
        let (action, inputs) = match op {
            Op::Load => ("load".into(), 0),
            Op::Store => ("store".into(), 1),
            Op::Atomic(operation, _) => (format!("atomic.{}", operation_name(operation)), 1),
            _ => ("atomic.cmpswap".to_owned(), 2),
        };
        let is_access = matches!(op, Op::Load | Op::Store);
        let flags = [
            (op == Op::Load && access.ordering != Ordering::NotAtomic, COHERENT),
            (is_access && access.is_nontemporal, STREAMING),
            (access.is_volatile, VOLATILE),
        ];
        let policy = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum();
        let offset = self.b.int_by(IntOp::Add, pointer[0], access.offset as u64);
        // A compare-and-swap takes the new value first.
        let mut words: Values =
            if inputs == 2 { values.iter().rev().copied().collect() } else { values.into() };
        words.extend(pointer[1..].iter().copied().chain([offset, self.b.word(0), self.b.word(policy)]));
        let mut parameters = lowtide_ir::Types::from_elem(ty, inputs);
        parameters.extend([llvm::pointer(cx, BUFFER_RESOURCE_SPACE), Type::I32, Type::I32, Type::I32]);

        let fence = |state: &mut Self, wanted: Ordering| {
            if [wanted, Ordering::AcqRel, Ordering::SeqCst].contains(&access.ordering) {
                state.b.fence(Access { ordering: wanted, ..access });
            }
        };
        fence(self, Ordering::Release);
        let name = cx.name(format!("llvm.amdgcn.raw.ptr.buffer.{action}"));
        let result = (op != Op::Store).then_some(ty);
        let called = self.call_words(CalleeKind::Intrinsic, name, (parameters, result), &words);
        fence(self, Ordering::Acquire);
        match called {
            Ok(words) => {
                words.into_iter().map(|word| self.b.narrow(word, 8 * u32::from(access.unit))).collect()
            }
            Err(error) => {
                self.failure = Some(error);
                Values::from_elem(self.b.undefined(access.ty()), access.count.into())
            }
        }
    }
}
