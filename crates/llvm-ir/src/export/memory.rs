//! The instructions that work out addresses and touch memory.

use lowtide_ir::{Name, Op, Result, Type, bail, ensure};
use lowtide_targets::llvm::{self, GepIndex, Ordering};
use smallvec::SmallVec;

use super::instructions::{Each, instruction};
use super::writer::{Emit, Operand, Quoted, Typed, Writer};
use super::{Rules, rules};

pub static RULES: Rules = rules![
    llvm::Alloca => alloca,
    llvm::GetElementPtr => address,
    llvm::Load => load,
    llvm::Store => store,
    llvm::AtomicRmw => update,
    llvm::CmpXchg => exchange,
    llvm::Fence => fence,
    llvm::VaArg => va_arg,
];

/// ` syncscope("agent") acquire`, or nothing for an access that is not atomic.
struct Atomic(Option<Name>, Ordering);

impl Emit for Atomic {
    fn emit(self, w: &mut Writer<'_>) {
        if self.1 != Ordering::NotAtomic {
            let scope = self.0.map(|name| &w.cx[name]).filter(|name| !name.is_empty());
            emit!(w, scope.map(|name| (" syncscope(", Quoted(name), ")")), " ", self.1.word());
        }
    }
}

impl Writer<'_> {
    pub fn fence(&mut self, op: Op<'_>, scope: Option<Name>, ordering: Ordering) {
        emit!(self, "  fence", Atomic(scope, ordering));
        self.end(op);
    }

    /// The alignment that is given, or else the one that LLVM would work out.
    fn alignment(&self, op: Op<'_>, ty: Type, given: Option<i64>) -> Result<u64> {
        match given.filter(|&bytes| bytes != 0) {
            Some(bytes) => check_alignment(op, bytes),
            None => Ok(self.sized(op, ty, self.module.layout.alignment(op.cx, ty))?),
        }
    }

    fn sized(&self, op: Op<'_>, ty: Type, alignment: Option<u64>) -> Result<u64> {
        let is_opaque = ty.as_dialect(op.cx, &llvm::TARGET_TYPE).is_some();
        match alignment.or(is_opaque.then_some(8)) {
            Some(bytes) => Ok(bytes),
            None => bail!(op, "uses the type '{}', which has no size in LLVM", ty.show(op.cx)),
        }
    }

    fn atomic_alignment(&self, op: Op<'_>, ty: Type, given: Option<i64>) -> Result<u64> {
        let bytes = self.module.layout.bits(op.cx, ty).unwrap_or_default() / 8;
        ensure!(bytes.is_power_of_two(), op, "cannot access '{}' atomically", ty.show(op.cx));
        self.alignment(op, ty, given.filter(|&bytes| bytes != 0).or(Some(bytes as i64)))
    }
}

pub fn check_alignment(op: Op<'_>, bytes: i64) -> Result<u64> {
    let is_valid = (bytes as u64).is_power_of_two() && (1..=1 << 32).contains(&bytes);
    ensure!(is_valid, op, "needs an alignment that is a power of two of at most 2^32, not {bytes}");
    Ok(bytes as u64)
}

fn alloca(w: &mut Writer<'_>, op: llvm::Alloca<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.element();
    let count = w.get(op.count());
    let module = w.module;
    let preferred = w.sized(*op, ty, module.layout.preferred_alignment(cx, ty))?;
    let alignment = if op.alignment() == 0 { preferred } else { check_alignment(*op, op.alignment())? };
    // AMD's back end takes stack slots in one address space only.
    let written = llvm::address_space(cx, op.result().ty()).unwrap_or_default();
    let space = if written == 0 && module.triple.starts_with("amdgcn") {
        module.layout.alloca_space
    } else {
        written
    };
    let slot = w.start();
    let count = (count != Typed(Type::I32, Operand::Bits(1))).then_some((", ", count));
    emit!(w, "alloca ", op.inalloca().then_some("inalloca "), ty, count, ", align ", alignment);
    emit!(w, (space != 0).then_some((", addrspace(", space, ")")));
    w.end(*op);
    let address = w.cast(*op, "addrspacecast", Typed(llvm::pointer(cx, space), slot), op.result().ty());
    w.set(op.result(), address);
    Ok(())
}

fn address(w: &mut Writer<'_>, op: llvm::GetElementPtr<'_>) -> Result<()> {
    let cx = op.cx;
    let base = w.get(op.base());
    let element = op.element();
    let index = |index| match index {
        GepIndex::Constant(index) => Typed(Type::I32, Operand::Bits((index as u32).into())),
        GepIndex::Dynamic(value) => w.get(value),
    };
    let indices: SmallVec<[Typed; 4]> = op.indices().map(index).collect();
    if element.bit_width(cx).is_none() && !indices.is_empty() {
        w.sized(*op, element, w.module.layout.alignment(cx, element))?;
    }
    let mut shapes =
        op.operands().types().map(|ty| ty.shape(cx)).filter(|shape| !shape.is_empty()).peekable();
    let ty = op.result().ty();
    let is_scalar = shapes.peek().is_none();
    let fits = if is_scalar {
        ty == base.0
    } else {
        ty.element(cx) == base.0.element(cx) && shapes.all(|shape| shape == ty.shape(cx))
    };
    ensure!(fits, op, "needs a result with the address space of its base and the lanes of its operands");
    let folded = w.fold_address(element, base, &indices, op.no_wrap());
    instruction!(
        w,
        op,
        folded,
        "getelementptr ",
        op.no_wrap(),
        element,
        ", ",
        base,
        Each(indices.into_iter())
    )
}

fn access_words(ordering: Ordering, volatile: bool) -> impl Emit {
    ((ordering != Ordering::NotAtomic).then_some("atomic "), volatile.then_some("volatile "))
}

fn load(w: &mut Writer<'_>, op: llvm::Load<'_>) -> Result<()> {
    let ty = op.result().ty();
    let ordering = op.ordering();
    let ending = (Atomic(op.syncscope(), ordering), ", align ", w.alignment(*op, ty, op.alignment())?);
    let range = op.range().map(|range| {
        let [lower, upper] = range.bounds().map(|bound| format!("i{} {bound}", range.width()));
        (", !range ", super::metadata::Hole::Text(super::metadata::tuple([lower, upper])))
    });
    instruction!(
        w,
        op,
        None,
        "load ",
        access_words(ordering, op.volatile()),
        ty,
        ", ",
        op.address(),
        ending,
        range
    )
}

fn store(w: &mut Writer<'_>, op: llvm::Store<'_>) -> Result<()> {
    let value = op.value();
    let ordering = op.ordering();
    let ending =
        (Atomic(op.syncscope(), ordering), ", align ", w.alignment(*op, value.ty(), op.alignment())?);
    instruction!(
        w,
        op,
        None,
        "store ",
        access_words(ordering, op.volatile()),
        value,
        ", ",
        op.address(),
        ending
    )
}

fn update(w: &mut Writer<'_>, op: llvm::AtomicRmw<'_>) -> Result<()> {
    let opening =
        ("atomicrmw ", op.volatile().then_some("volatile "), op.operation().word().trim_start_matches('_'));
    let alignment = w.atomic_alignment(*op, op.value().ty(), op.alignment())?;
    let ending = (Atomic(op.syncscope(), op.ordering()), ", align ", alignment);
    instruction!(w, op, None, opening, " ", op.address(), ", ", op.value(), ending)
}

fn exchange(w: &mut Writer<'_>, op: llvm::CmpXchg<'_>) -> Result<()> {
    let opening = ("cmpxchg ", op.weak().then_some("weak "), op.volatile().then_some("volatile "));
    let orderings = (Atomic(op.syncscope(), op.success()), Atomic(None, op.failure()));
    let ending = (orderings, ", align ", w.atomic_alignment(*op, op.value().ty(), op.alignment())?);
    instruction!(w, op, None, opening, op.address(), ", ", op.expected(), ", ", op.value(), ending)
}

fn fence(w: &mut Writer<'_>, op: llvm::Fence<'_>) -> Result<()> {
    w.fence(*op, op.syncscope(), op.ordering());
    Ok(())
}

fn va_arg(w: &mut Writer<'_>, op: llvm::VaArg<'_>) -> Result<()> {
    instruction!(w, op, None, "va_arg ", op.list(), ", ", op.result().ty())
}
