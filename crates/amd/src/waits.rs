//! Waits for each load before its registers are touched, and for whatever a fence names.

use crate::isa::{Family::*, *};
use crate::machine::{Code, Inst, Operand, RegisterSet, issues};

bitflags::bitflags! {
    /// The accesses that a `wait` is for.
    #[derive(Clone, Copy, PartialEq)]
    pub struct Kinds: u8 {
        const LOADS = 1;
        const STORES = 1 << 1;
        const LDS = 1 << 2;
        /// Loads straight to LDS.
        const COPIES = 1 << 3;
    }
}

/// Each kind has a number after the registers', and after those each alias scope of a copy, and then that of none.
const KINDS: u16 = REGISTERS as u16;
const SCOPES: u16 = KINDS + 4;
const NO_SCOPE: u16 = SCOPES + 8;

/// The counters. RDNA 3 has one for LDS and scalar loads, and CDNA also one for loads and stores.
pub const LOAD: usize = 0;
pub const LDS: usize = 1;
const STORE: usize = 2;
pub const SCALAR: usize = 3;

/// What each counter must fall to.
type Counts = [u32; 4];
const NO_WAIT: Counts = [u32::MAX; 4];

#[derive(Clone, Copy)]
struct Pending {
    target: Operand,
    counter: usize,
    /// How many accesses have followed it in order. `None` if it can be overtaken.
    age: Option<u32>,
}

#[derive(Clone, Default)]
struct State {
    pending: Vec<Pending>,
    targets: RegisterSet,
}

/// The immediate of `s_waitcnt`, for `vmcnt` and `lgkmcnt`.
pub fn combined(family: Family, [memory, others]: [u32; 2]) -> u32 {
    let memory = memory.min(63);
    if family == Cdna {
        memory & 15 | memory >> 4 << 14 | 7 << 4 | others.min(15) << 8
    } else {
        memory << 10 | others.min(63) << 4 | 7
    }
}

/// What one of the kernel's own waits asks for.
pub fn counts_of(inst: &Inst, family: Family) -> Counts {
    let Operand::Literal(bits) = inst.operand(0) else { return NO_WAIT };
    let mut counts = NO_WAIT;
    match (inst.op, family) {
        (S_WAITCNT, Cdna) => [counts[LOAD], counts[LDS]] = [bits & 15 | bits >> 14 << 4, bits >> 8 & 15],
        (S_WAITCNT, _) => [counts[LOAD], counts[LDS]] = [bits >> 10, bits >> 4 & 63],
        (S_WAIT_LOADCNT, _) => counts[LOAD] = bits,
        (S_WAIT_DSCNT, _) => counts[LDS] = bits,
        (S_WAIT_STORECNT, _) => counts[STORE] = bits,
        (S_WAIT_KMCNT, _) => counts[SCALAR] = bits,
        _ => {}
    }
    // A field of all ones waits for nothing.
    std::array::from_fn(
        |counter| if counts[counter] > most(counter, family) { u32::MAX } else { counts[counter] },
    )
}

fn most(counter: usize, family: Family) -> u32 {
    match (counter, family) {
        (LDS, Cdna) => 14,
        (SCALAR, _) => 30,
        _ => 62,
    }
}

fn waits(counts: Counts, family: Family) -> impl Iterator<Item = Inst> {
    let each = move |counter: usize| match (family, counter) {
        (Rdna4, _) if counts[counter] != u32::MAX => Some(Inst::immediate(
            [S_WAIT_LOADCNT, S_WAIT_DSCNT, S_WAIT_STORECNT, S_WAIT_KMCNT][counter],
            counts[counter],
        )),
        (Cdna | Rdna3, LOAD) if counts[LOAD].min(counts[LDS]) != u32::MAX => {
            Some(Inst::immediate(S_WAITCNT, combined(family, [counts[LOAD], counts[LDS]])))
        }
        (Rdna3, STORE) if counts[STORE] != u32::MAX => {
            Some(Inst::new(S_WAITCNT_VSCNT, &[Operand::register(NULL, 1), Operand::Literal(counts[STORE])]))
        }
        _ => None,
    };
    (0..4).filter_map(each)
}

fn kind(kinds: Kinds) -> Operand {
    Operand::register(KINDS + kinds.bits().trailing_zeros() as u16, 1)
}

impl State {
    fn require(&self, target: Operand, counts: &mut Counts, family: Family) {
        if self.targets.meets(target) {
            for own in self.pending.iter().filter(|own| own.target.overlaps(target)) {
                counts[own.counter] =
                    counts[own.counter].min(own.age.unwrap_or(0)).min(most(own.counter, family));
            }
        }
    }

    fn require_all(&self, registers: std::ops::RangeTo<usize>, counts: &mut Counts, family: Family) {
        let targets = self.pending.iter().map(|own| own.target);
        targets
            .filter(|target| registers.contains(&target.registers().start))
            .for_each(|target| self.require(target, counts, family));
    }

    fn needs(&self, inst: &Inst, counts: &mut Counts, family: Family) {
        inst.operands().iter().for_each(|&operand| self.require(operand, counts, family));
        let row = inst.row();
        if let (WAIT, Operand::Literal(bits)) = (inst.op, inst.operand(0)) {
            Kinds::from_bits_truncate(bits as u8)
                .iter()
                .for_each(|own| self.require(kind(own), counts, family));
        } else if (row.is_lds() && !row.has(Flags::LANES) || row.encoding == Encoding::Flat)
            && inst.modifiers.scopes != u8::MAX
        {
            let met = (0..9).filter(|scope| u16::from(inst.modifiers.scopes) >> scope & 1 == 0);
            met.for_each(|scope| self.require(Operand::register(SCOPES + scope, 1), counts, family));
        }
    }

    fn wait(&mut self, counts: Counts) {
        if counts != NO_WAIT {
            self.pending.retain(|own| own.age.unwrap_or(0) < counts[own.counter]);
            self.targets = RegisterSet::default();
            self.pending.iter().for_each(|own| self.targets.add(own.target));
        }
    }

    /// Gives whether that is news.
    fn add(&mut self, new: Pending, is_join: bool) -> bool {
        let is_same = |own: &&mut Pending| {
            (own.target, own.counter, own.age.is_some()) == (new.target, new.counter, new.age.is_some())
        };
        let is_known = self.targets.meets(new.target);
        match self.pending.iter_mut().take_while(|_| is_known).find(is_same) {
            Some(own) if is_join && own.age <= new.age => return false,
            Some(own) => own.age = new.age,
            None => self.pending.push(new),
        }
        self.targets.add(new.target);
        true
    }

    fn raise(&mut self, counter: usize, is_ordered: bool, targets: impl IntoIterator<Item = Operand>) {
        for own in self.pending.iter_mut().filter(|own| is_ordered && own.counter == counter) {
            own.age = own.age.map(|age| (age + 1).min(63));
        }
        let age = is_ordered.then_some(0);
        targets
            .into_iter()
            .filter(|&target| target != Operand::None)
            .for_each(|target| _ = self.add(Pending { target, counter, age }, false));
    }

    fn issue(&mut self, inst: &Inst, family: Family) {
        let row = inst.row();
        let result = inst.operand(0);
        let stores = if family == Cdna { LOAD } else { STORE };
        let is_flat = row.encoding == Encoding::Flat;
        if row.encoding == Encoding::Smem || inst.op == S_SENDMSG_RTN_B32 {
            self.raise(if family == Rdna4 { SCALAR } else { LDS }, false, [result]);
        } else if inst.copies_to_lds() {
            let scopes = inst.modifiers.scopes;
            let own = (0..8)
                .filter(|scope| scopes >> scope & 1 != 0)
                .map(|scope| SCOPES + scope)
                .chain((scopes == 0).then_some(NO_SCOPE));
            self.raise(
                LOAD,
                true,
                own.map(|number| Operand::register(number, 1)).chain([Kinds::COPIES, Kinds::LOADS].map(kind)),
            );
        } else if inst.op == BUFFER_WBL2 {
            self.raise(stores, false, [kind(Kinds::STORES)]);
        } else if row.is_vector_memory() {
            let (counter, own) =
                if result == Operand::None { (stores, Kinds::STORES) } else { (LOAD, Kinds::LOADS) };
            self.raise(counter, !is_flat, [result, kind(own)]);
        }
        if row.is_lds() || is_flat {
            self.raise(
                LDS,
                !is_flat,
                [result, if row.has(Flags::LANES) { Operand::None } else { kind(Kinds::LDS) }],
            );
        }
    }
}

pub fn insert(code: &mut Code) {
    let family = code.family;
    let mut added = vec![Vec::new(); code.blocks.len()];
    let step = |block: usize, entry: &State| {
        let mut state = entry.clone();
        let insts = &code.blocks[block].insts;
        let added = &mut added[block];
        added.clear();
        for (position, issue) in issues(insts) {
            let mut counts = NO_WAIT;
            // Each arm that follows would otherwise wait for a scalar load again, and so for its own accesses of LDS.
            if issue[0].target().is_some() {
                state.require_all(..VCC.into(), &mut counts, family);
            }
            issue
                .iter()
                .filter(|_| !state.pending.is_empty())
                .for_each(|inst| state.needs(inst, &mut counts, family));
            added.extend(waits(counts, family).map(|wait| (position, wait.at(issue[0].place))));
            state.wait(counts);
            state.wait(counts_of(&issue[0], family));
            state.issue(&issue[0], family);
        }
        // A wait inside the loop would be paid on every turn, and would also be for the loop's own loads.
        if code.blocks.get(block + 1).is_some_and(|next| next.loop_end.is_some())
            && insts.last().is_none_or(|last| last.target().is_none())
        {
            let mut counts = NO_WAIT;
            state.require_all(..REGISTERS, &mut counts, family);
            added.extend(
                waits(counts, family)
                    .map(|wait| (insts.len(), wait.at(insts.last().map_or(0, |last| last.place)))),
            );
            state.wait(counts);
        }
        state
    };
    code.flow(step, |entry, exit| {
        exit.pending.iter().fold(false, |is_news, &own| entry.add(own, true) | is_news)
    });
    code.insert(added);
    // Front ends set every bit that is not of the counter they mean, the reserved ones too.
    let fields = combined(family, [u32::MAX; 2]);
    for block in &mut code.blocks {
        block.insts.retain(|inst| inst.op != WAIT);
        for inst in block.insts.iter_mut().filter(|inst| inst.op == S_WAITCNT) {
            if let [Operand::Literal(bits)] = inst.operands_mut() {
                *bits &= fields;
            }
        }
    }
}
