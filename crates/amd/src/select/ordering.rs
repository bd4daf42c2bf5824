//! The memory model: the cache bits, waits, write-backs and invalidations that order accesses, for each family.

use lowtide_kernel::{Access, Op, Reach, Space};
use lowtide_targets::llvm::Ordering;

use super::Selector;
use crate::isa::{Family::*, Opcode, *};
use crate::machine::{Inst, Modifiers, Operand};
use crate::waits::Kinds;

/// CDNA's bits.
const SC0: u8 = 1;
const NT: u8 = 2;
const SC1: u8 = 16;
/// RDNA 3's.
const GLC: u8 = 1;
const SLC: u8 = 2;
const DLC: u8 = 4;
/// RDNA 4's hint that data is not reused. Its scopes are above the hints.
const NON_TEMPORAL: u8 = 1;
/// In every family, this asks an atomic for the old value.
const RETURNS: u8 = 1;

fn releases(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
}

fn acquires(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
}

/// Only a block can share LDS, and only a thread its stack.
fn reach_of(access: &Access) -> Reach {
    match access.space {
        Space::Shared => access.reach.min(Reach::Block),
        Space::Private => Reach::Thread,
        _ => access.reach,
    }
}

impl Selector<'_> {
    fn scope_bits(&self, reach: Reach) -> u8 {
        let level = [0, 0, 1, 2, 2, 3][reach as usize];
        [[0, SC0, SC1, SC0 | SC1][level], 0, (level as u8) << 3][self.family as usize]
    }

    pub(super) fn policy(&self, op: Op, access: &Access, returns: bool) -> u8 {
        let reach = if access.ordering == Ordering::NotAtomic { Reach::Thread } else { reach_of(access) };
        let is_load = op == Op::Load;
        match self.family {
            _ if !is_load && op != Op::Store => {
                let scope = if self.family == Cdna {
                    SC1 * u8::from(reach == Reach::System)
                } else {
                    self.scope_bits(reach)
                };
                scope | (RETURNS * u8::from(returns))
            }
            Rdna3 if access.is_volatile => DLC | (GLC * u8::from(is_load)),
            _ if access.is_volatile => self.scope_bits(Reach::System),
            Cdna if access.is_nontemporal => NT,
            Rdna3 if access.is_nontemporal => SLC | DLC | (GLC * u8::from(!is_load)),
            Rdna4 if access.is_nontemporal => NON_TEMPORAL,
            Rdna3 => GLC * u8::from(is_load && reach >= Reach::Block),
            _ => self.scope_bits(reach),
        }
    }

    pub(super) fn wait(&mut self, kinds: Kinds) {
        self.emit(Inst::immediate(WAIT, kinds.bits().into()));
    }

    fn cache(&mut self, op: Opcode, reach: Reach) {
        self.emit(
            Inst::new(op, &[Operand::None])
                .with(Modifiers { policy: self.scope_bits(reach), ..Modifiers::default() }),
        );
    }

    /// Whether global memory needs ordering. A CDNA block runs on one unit, whose accesses stay in order.
    fn orders_global(&self, access: &Access, reach: Reach) -> bool {
        access.orders & Space::Global.memories() != 0
            && reach > if self.family == Cdna { Reach::Block } else { Reach::Wave }
    }

    /// The earlier accesses that must be over.
    fn outstanding(&self, access: &Access, reach: Reach) -> Kinds {
        let mut kinds = Kinds::empty();
        kinds.set(Kinds::LOADS | Kinds::STORES, self.orders_global(access, reach));
        kinds.set(Kinds::LDS, access.orders & Space::Shared.memories() != 0 && reach > Reach::Wave);
        kinds
    }

    fn release(&mut self, access: &Access, reach: Reach) {
        if self.orders_global(access, reach)
            && (self.family == Cdna || self.family == Rdna4 && reach == Reach::System)
        {
            self.cache(BUFFER_WBL2, reach);
        }
        let kinds = self.outstanding(access, reach);
        self.wait(if kinds.contains(Kinds::LDS) { kinds | Kinds::COPIES } else { kinds });
    }

    fn invalidate(&mut self, access: &Access, reach: Reach) {
        match self.family {
            _ if !self.orders_global(access, reach) => {}
            Rdna3 => {
                // A load that is under way could otherwise fill the cache afterwards.
                self.wait(Kinds::LOADS);
                let caches = [BUFFER_GL1_INV, BUFFER_GL0_INV];
                caches
                    .into_iter()
                    .skip(usize::from(reach == Reach::Block))
                    .for_each(|op| self.cache(op, reach));
            }
            _ => self.cache(BUFFER_INV, reach),
        }
    }

    pub(super) fn fence(&mut self, access: &Access) {
        match releases(access.ordering) {
            true => self.release(access, access.reach),
            false => self.wait(self.outstanding(access, access.reach)),
        }
        if acquires(access.ordering) {
            self.invalidate(access, access.reach);
        }
    }

    pub(super) fn before_access(&mut self, op: Op, access: &Access) {
        let reach = reach_of(access);
        match op {
            Op::Load if access.ordering == Ordering::SeqCst => self.wait(self.outstanding(access, reach)),
            Op::Load => {}
            _ if releases(access.ordering) => self.release(access, reach),
            // RDNA 4 may otherwise let a store for the whole system overtake earlier ones.
            Op::Store if self.family == Rdna4 && access.is_volatile && access.space != Space::Shared => {
                self.wait(Kinds::LOADS | Kinds::STORES)
            }
            _ => {}
        }
    }

    pub(super) fn after_access(&mut self, op: Op, access: &Access) {
        let reach = reach_of(access);
        let own = match op {
            _ if access.space == Space::Shared => Kinds::LDS,
            Op::Load => Kinds::LOADS,
            Op::Store => Kinds::STORES,
            _ => Kinds::LOADS | Kinds::STORES,
        };
        let own = if access.space == Space::Generic { own | Kinds::LDS } else { own };
        if op != Op::Store && acquires(access.ordering) {
            self.wait(own & self.outstanding(access, reach));
            self.invalidate(access, reach);
        } else if access.is_volatile && matches!(op, Op::Load | Op::Store) {
            self.wait(own - Kinds::LDS);
        }
    }

    /// A block of one wave has nothing to wait for.
    pub(super) fn barrier(&mut self, op: Opcode, number: Option<Operand>) {
        match self.target.most_threads(self.function.op) <= self.target.chip.wave_size {
            true => self.wait(Kinds::empty()),
            false => self.emit(Inst::new(op, number.as_slice())),
        }
    }

    pub(super) fn whole_barrier(&mut self) {
        const ALL_WAVES: i16 = -1;
        if self.family != Rdna4 {
            return self.barrier(S_BARRIER, None);
        }
        self.barrier(S_BARRIER_SIGNAL, Some(Operand::constant(ALL_WAVES as u32)));
        self.barrier(S_BARRIER_WAIT, Some(Operand::Literal((ALL_WAVES as u16).into())));
    }
}
