//! Accesses and calls. A load of what is still known to be in memory gives that instead.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Builder;
use crate::{Access, Callee, Effect, Facts, Op, Space, Ty, Value, Values};

/// Larger constants stay in the address. PTX takes 32 bits, but the machine's own instructions have 24.
const MOST_OFFSET: i64 = 1 << 23;

/// The space, base, offset, unit and count of an access.
type Place = (Space, Value, i32, u8, u8);

#[derive(Default)]
pub(super) struct Memory {
    /// What was last loaded from or stored to a place, by which instruction, and when.
    known: FxHashMap<Place, (Value, u32)>,
    /// When each kind of memory was last written.
    written: [u32; 3],
    now: u32,
    /// The calls that have no effect, by callee and operands.
    calls: FxHashMap<(usize, Values), Value>,
}

impl Memory {
    pub fn forget(&mut self, memories: u8) {
        self.now += 1;
        (0..3).filter(|kind| memories >> kind & 1 != 0).for_each(|kind| self.written[kind] = self.now);
    }

    fn is_intact(&self, memories: u8, since: u32) -> bool {
        (0..3).all(|kind| memories >> kind & 1 == 0 || self.written[kind] <= since)
    }
}

impl Builder {
    fn note_write(&mut self, memories: u8) {
        self.memory.forget(memories);
        if let Some(scope) = self.owner(self.frames[self.nesting()].region) {
            self.body.scopes[scope].writes |= memories;
        }
    }

    /// Moves what is known of an address into its access: the space, a constant, and the alignment.
    fn locate(&mut self, address: Value, access: &mut Access) -> Value {
        let mut address = self.defined(address);
        if let (Space::Generic, Op::ToGeneric(space)) = (access.space, self.op(address)) {
            access.space = space;
            address = self.operands(address)[0];
        }
        let known = (self.facts(address).ones | access.offset as u64 | 16).trailing_zeros();
        access.alignment = access.alignment.max(1 << known);
        let (base, constant) = self.split(address);
        let offset = constant.saturating_add(access.offset.into());
        if self.constant(address).is_some() || !(-MOST_OFFSET..MOST_OFFSET).contains(&offset) {
            return address;
        }
        access.offset = offset as i32;
        base
    }

    fn with_access(
        &mut self,
        op: Op,
        operands: &[Value],
        access: Access,
        results: &[Ty],
        depth: usize,
    ) -> Value {
        self.body.accesses.push(access);
        self.ordered(op, operands, self.body.accesses.len() - 1, results, depth)
    }

    fn recall(&mut self, place: Place, memories: u8) -> Option<Values> {
        let &(inst, time) = self.memory.known.get(&place)?;
        if !self.is_visible(inst) || !self.memory.is_intact(memories, time) {
            return None;
        }
        if self.op(inst) == Op::Load {
            return Some(self.results(inst).collect());
        }
        let stored = Values::from_slice(&self.operands(inst)[1..]);
        Some(stored.into_iter().map(|value| self.narrow(value, 8 * u32::from(place.3))).collect())
    }

    /// Gives a value for each element.
    pub fn load(&mut self, address: Value, mut access: Access) -> Values {
        let base = self.locate(address, &mut access);
        let place = (access.space, base, access.offset, access.unit, access.count);
        let memories = if access.is_invariant { 0 } else { access.space.memories() };
        let mut depth = self.nesting();
        if access.is_plain() {
            if let Some(values) = self.recall(place, memories) {
                return values;
            }
            let outermost = self.frame_for(&[base], true);
            while depth > outermost && self.frames[depth].may_write & memories == 0 {
                depth -= 1;
            }
        } else if access.is_ordered() {
            self.note_write(Space::Generic.memories());
        }
        let types: SmallVec<[Ty; 8]> = smallvec::smallvec![access.ty(); access.count.into()];
        let load = self.with_access(Op::Load, &[base], access, &types, depth);
        if access.is_plain() {
            self.memory.known.insert(place, (load, self.memory.now));
        }
        for result in self.results(load).filter(|_| access.unit == 1) {
            self.body.facts[result.index()] = Facts::new(Ty::B32, None, 0xFF);
        }
        self.results(load).collect()
    }

    pub fn store(&mut self, address: Value, values: &[Value], mut access: Access) {
        if access.is_plain() && values.iter().all(|&value| self.is_undefined(value)) {
            return;
        }
        let base = self.locate(address, &mut access);
        let mut operands = Values::from_slice(&[base]);
        operands.extend(
            values.iter().map(|&value| if access.unit == 1 { self.only_needed(value, 0xFF) } else { value }),
        );
        self.note_write(if access.is_ordered() { Space::Generic } else { access.space }.memories());
        let store = self.with_access(Op::Store, &operands, access, &[], self.nesting());
        if access.is_plain() {
            let place = (access.space, base, access.offset, access.unit, access.count);
            self.memory.known.insert(place, (store, self.memory.now));
        }
    }

    /// An [`Op::Atomic`] or an [`Op::CompareExchange`].
    pub fn update(&mut self, op: Op, address: Value, values: &[Value], mut access: Access) -> Value {
        let mut operands = Values::from_slice(&[self.locate(address, &mut access)]);
        operands.extend_from_slice(values);
        self.note_write(Space::Generic.memories());
        self.with_access(op, &operands, access, &[access.ty()], self.nesting())
    }

    pub fn fence(&mut self, access: Access) {
        self.note_write(Space::Generic.memories());
        self.with_access(Op::Fence, &[], access, &[], self.nesting());
    }

    /// `number` is the callee's among the function's.
    pub fn call(&mut self, number: usize, callee: &Callee, operands: &[Value]) -> Values {
        let operands = &operands.iter().map(|&operand| self.with_constant_last(operand)).collect::<Values>();
        let depth = self.nesting();
        match callee.effect {
            Effect::None => {
                let key = (number, Values::from_slice(operands));
                let known = self.memory.calls.get(&key).copied().filter(|&call| self.is_visible(call));
                let call = known.unwrap_or_else(|| {
                    let depth = self.frame_for(operands, false);
                    self.ordered(Op::Call, operands, number, &callee.result_words, depth)
                });
                self.memory.calls.insert(key, call);
                return self.results(call).collect();
            }
            Effect::Reads => {}
            Effect::Stays | Effect::Writes => {
                // It may end the thread, so what follows is not certain to run.
                self.loops.iter().for_each(|&around| self.frames[around].is_loop_start = false);
                self.note_write(if callee.effect == Effect::Writes { Space::Generic.memories() } else { 0 });
            }
        }
        let call = self.ordered(Op::Call, operands, number, &callee.result_words, depth);
        self.results(call).collect()
    }
}
