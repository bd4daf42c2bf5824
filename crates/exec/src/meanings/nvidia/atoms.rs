//! Inline PTX that is one `atom`, as `compile` writes it to keep an update's ordering and scope.

use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::{self, AtomicOp};

use crate::decode::Decoder;
use crate::meanings::memory::Pointer;
use crate::meanings::ordering::scope_named;
use crate::program::{Mode, Ordering, Registers};

/// `None` for any other text.
pub fn atom(d: &mut Decoder<'_, '_, '_>, op: llvm::InlineAsm<'_>, text: &str) -> Option<Result<Registers>> {
    let words: Vec<_> = text.strip_prefix("atom.")?.strip_suffix(" $0, [$1], $2;")?.split('.').collect();
    let has = |word: &str| words.contains(&word);
    let (address, value) = (op.arguments().get(0)?, op.arguments().get(1)?);
    let ty = match *words.last()? {
        "f16" => Type::F16,
        "bf16" => Type::BF16,
        "f16x2" => d.cx.vector_type(&[2], Type::F16),
        "bf16x2" => d.cx.vector_type(&[2], Type::BF16),
        _ => value.ty(),
    };
    let is_unsigned = words.last()?.starts_with('u');
    let operations = [
        ("exch", AtomicOp::Xchg),
        ("add", if ty.element(d.cx).is_float(d.cx) { AtomicOp::FAdd } else { AtomicOp::Add }),
        ("and", AtomicOp::And),
        ("or", AtomicOp::Or),
        ("xor", AtomicOp::Xor),
        ("max", if is_unsigned { AtomicOp::UMax } else { AtomicOp::Max }),
        ("min", if is_unsigned { AtomicOp::UMin } else { AtomicOp::Min }),
        ("inc", AtomicOp::UIncWrap),
        ("dec", AtomicOp::UDecWrap),
    ];
    let (_, operation) = operations.into_iter().find(|row| has(row.0))?;
    let mode = Mode::Atomic(Ordering {
        acquires: has("acquire") || has("acq_rel"),
        releases: has("release") || has("acq_rel"),
        scope: scope_named(["cta", "cluster"].into_iter().find(|scope| has(scope)).unwrap_or("gpu")),
    });
    let mut update = || {
        let (written, parts) = (d.widths(value.ty())?, d.widths(ty)?);
        let operand = d.repack(&Registers::from(d.registers(value)), &written, parts.clone());
        let old = Pointer::Plain(d.scalar(address)).update(d, operation, ty, &operand, mode)?;
        Ok(d.repack(&old, &parts, written))
    };
    Some(update())
}
