//! Loads, stores and atomics, with as much of each address as possible in the instruction.

use lowtide_ir::number::IntOp;
use lowtide_kernel::{Access, Format, Op, Space, Ty, Value};
use lowtide_targets::llvm::AtomicOp;

use super::Selector;
use super::intrinsics::{Buffer, Site};
use super::operands::{Word, Words, ZERO, constant_of, sources, words_of};
use crate::isa::{Family, Opcode, *};
use crate::machine::{Bank, Inst, Marks, Modifiers, Operand};

/// The rows of a space's loads, stores and atomics start at these.
const FIRST_ROWS: [[Opcode; 3]; 5] = [
    [GLOBAL_LOAD_UBYTE, GLOBAL_STORE_BYTE, GLOBAL_ATOMIC_SWAP],
    [FLAT_LOAD_UBYTE, FLAT_STORE_BYTE, FLAT_ATOMIC_SWAP],
    [SCRATCH_LOAD_UBYTE, SCRATCH_STORE_BYTE, FLAT_ATOMIC_SWAP],
    [DS_READ_U8, DS_WRITE_B8, DS_WRXCHG_RTN_B32],
    [BUFFER_LOAD_UBYTE, BUFFER_STORE_BYTE, BUFFER_ATOMIC_SWAP],
];
const BUFFER_ROWS: usize = 4;
/// After the sizes of a store comes that of a word's upper half.
const UPPER_HALF: usize = 6;

/// The order of the integer atomics. Compare-and-swap follows, then all again for 64 bits, and then those of floats.
const ATOMICS: [AtomicOp; 12] = {
    use AtomicOp::*;
    [Xchg, Add, Sub, And, Or, Xor, Max, Min, UMax, UMin, UIncWrap, UDecWrap]
};

/// The buffer intrinsics' bit for a volatile access.
const VOLATILE: u64 = 1 << 31;

pub fn size_row(bytes: u32) -> Option<usize> {
    [1, 2, 4, 8, 12, 16].iter().position(|&size| size == bytes)
}

/// How far down its space's atomics an operation is. `None` is compare-and-swap.
pub fn atomic_row(operation: Option<AtomicOp>, format: Option<Format>, bytes: u32) -> Option<usize> {
    let count = ATOMICS.len() + 1;
    let wide = usize::from(bytes == 8);
    Some(match (operation, format) {
        (Some(AtomicOp::FAdd), Some(format)) => {
            2 * count
                + [Format::F32, Format::F64, Format::F16x2, Format::BF16x2]
                    .iter()
                    .position(|&own| own == format)?
        }
        (Some(AtomicOp::FMin), _) => 2 * count + 4 + 2 * wide,
        (Some(AtomicOp::FMax), _) => 2 * count + 5 + 2 * wide,
        (Some(operation), _) => wide * count + ATOMICS.iter().position(|&own| own == operation)?,
        (None, _) => wide * count + ATOMICS.len(),
    })
}

/// A lane's part of an address, its scalar part, and its constant.
#[derive(Clone, Copy, Default)]
struct Address {
    lane: Operand,
    base: Operand,
    offset: i32,
}

impl Selector<'_> {
    fn vectors(&mut self, words: &[Word]) -> Operand {
        self.tuple(words, Bank::Vector)
    }

    /// The part of an offset that an instruction has room for, and the rest, which its neighbours are likely to share.
    fn cut(offset: i32, limit: i32, is_signed: bool) -> (i32, i32) {
        let own = if is_signed && (-limit..0).contains(&offset) { offset } else { offset.rem_euclid(limit) };
        (own, offset - own)
    }

    /// Adds a constant to an address, once for all the accesses that need that sum.
    fn advanced(&mut self, words: &[Word], by: i32) -> Words {
        if by == 0 {
            return words.into();
        }
        let key = (
            Bank::Scalar,
            words
                .iter()
                .copied()
                .chain([Word::Undefined, Word::Constant(by as u32), Word::Undefined])
                .collect(),
        );
        if let Some(&(sum, ..)) =
            self.copies.get(&key).filter(|copy| self.regions.get(copy.1) == Some(&copy.2))
        {
            return words_of(sum);
        }
        let is_scalar = !words.iter().any(|&word| self.is_vector(word));
        let sum = match *words {
            [word] => [self.word_op(IntOp::Add, word, Word::Constant(by as u32), is_scalar)][..].into(),
            _ => self.add_long(words, &[by, by >> 31].map(|half| Word::Constant(half as u32)), is_scalar),
        };
        if let Some(operand) = self.in_place(&sum, if is_scalar { Bank::Scalar } else { Bank::Vector }) {
            self.copies.insert(key, (operand, self.regions.len() - 1, self.regions[self.regions.len() - 1]));
        }
        sum
    }

    fn offset_limit(&self) -> i32 {
        if self.family == Family::Rdna4 { 1 << 23 } else { 1 << 12 }
    }

    fn global_address(&mut self, address: Value, offset: i32) -> Address {
        let (offset, rest) = Self::cut(offset, self.offset_limit(), true);
        let [lhs, rhs, _] = self.body.inst(address).args;
        let is_sum = matches!(self.body.op(address), Op::Offset | Op::Int(IntOp::Add));
        let parts = |(base, lane): (Value, Value)| {
            Some((base, self.as_word(lane, false).filter(|_| self.is_scalar(base))?))
        };
        let split = if self.is_scalar(address) {
            Some((address, ZERO))
        } else {
            is_sum.then(|| [(lhs, rhs), (rhs, lhs)].into_iter().find_map(parts)).flatten()
        };
        let words = self.advanced(&self.words(split.map_or(address, |split| split.0)), rest);
        match split {
            Some((_, lane)) => {
                Address { base: self.tuple(&words, Bank::Scalar), lane: self.vectors(&[lane]), offset }
            }
            None => Address { lane: self.vectors(&words), base: Operand::None, offset },
        }
    }

    /// An address that is all in vector registers, with an offset below `limit`.
    fn lane_address(&mut self, address: Value, offset: i32, limit: i32) -> Address {
        let (words, offset) = match self.body.constant(address).filter(|_| self.body.ty(address) == Ty::B32) {
            Some(start) => ([ZERO][..].into(), offset.wrapping_add(start as i32)),
            None => (self.words(address), offset),
        };
        let (offset, rest) = if offset < 0 { (0, offset) } else { Self::cut(offset, limit, false) };
        let words = self.advanced(&words, rest);
        Address { lane: self.vectors(&words), base: Operand::None, offset }
    }

    pub(super) fn lds_address(&mut self, address: Value, offset: i32) -> (Operand, i32) {
        let (base, constant) = self
            .body
            .with_constant(address, Op::Offset)
            .or(self.body.with_constant(address, Op::Int(IntOp::Add)))
            .unwrap_or((address, 0));
        let address = self.lane_address(base, offset.wrapping_add(constant as i32), 1 << 16);
        (address.lane, address.offset)
    }

    pub(super) fn access(&mut self, value: Value) -> Words {
        let body = self.body;
        let op = body.op(value);
        let access = body.access(value);
        let Some((&base, inputs)) = body.operands(value).split_first() else {
            self.fence(access);
            return Words::new();
        };
        if op == Op::Load && body.results(value).all(|result| self.is_scalar(result)) {
            let (offset, rest) =
                if access.offset < 0 { (0, access.offset) } else { Self::cut(access.offset, 1 << 20, false) };
            let base = self.advanced(&self.words(base), rest);
            let words = self.scalar_load(&base, offset, access.bytes().div_ceil(4) as u8);
            return if access.unit == 1 { self.salu(S_AND_B32, sources![&words, 0xFF]) } else { words };
        }
        let is_used = body.results(value).any(|result| self.use_counts[result.as_u32() as usize] > 0);
        let is_atomic = !matches!(op, Op::Load | Op::Store);
        let space = [Space::Generic, Space::Private, Space::Shared]
            .iter()
            .position(|&space| space == access.space)
            .map_or(0, |row| row + 1);
        let mut data: Words = inputs
            .iter()
            .rev()
            .take(usize::from(op == Op::CompareExchange))
            .flat_map(|&new| self.words(new))
            .collect();
        data.extend(
            inputs
                .iter()
                .take(if op == Op::CompareExchange { 1 } else { inputs.len() })
                .flat_map(|&input| self.words(input)),
        );
        let size = size_row(access.bytes()).expect("an access is a power of two");
        let [loads, stores, atomics] = FIRST_ROWS[space];
        let mut opcode = match op {
            Op::Load => loads.plus(size),
            Op::Store => stores.plus(size),
            Op::Atomic(operation, format) => atomics.plus(
                atomic_row(Some(operation), format, access.bytes())
                    .expect("the importer made a loop of the rest"),
            ),
            _ => atomics.plus(atomic_row(None, None, access.bytes()).unwrap_or(0)),
        };
        if let (Op::Store, 2, (word, true)) =
            (op, access.bytes(), inputs.first().map_or((ZERO, false), |&input| self.half(input)))
        {
            (opcode, data[0]) = (stores.plus(UPPER_HALF), word);
        }
        let mut returns = op == Op::Load || is_atomic && is_used;
        let mut second = Operand::None;
        let address = match access.space {
            Space::Shared if u32::from(access.alignment) < access.bytes() => {
                let (address, first) = self.two_places(base, access, op == Op::Load);
                opcode = first;
                second = if op == Op::Store { self.vectors(&data[data.len() / 2..]) } else { second };
                data.truncate(data.len() / 2);
                address
            }
            Space::Shared => {
                if op == Op::CompareExchange {
                    // Only RDNA takes the new value first.
                    let half = data.len() / 2;
                    data.rotate_left(if self.family == Family::Cdna { half } else { 0 });
                    second = self.vectors(&data[half..]);
                    data.truncate(half);
                }
                let quiet = [(DS_ADD_RTN_U32, DS_ADD_U32), (DS_ADD_RTN_F32, DS_ADD_F32)]
                    .into_iter()
                    .find(|row| row.0 == opcode && !returns);
                returns |= is_atomic && quiet.is_none();
                opcode = quiet.map_or(opcode, |row| row.1);
                self.lane_address(base, access.offset, 1 << 16)
            }
            // The space is told from the register alone, and scratch takes no register that is negative.
            Space::Generic => self.lane_address(base, access.offset, 1),
            Space::Private => self.lane_address(
                base,
                access.offset,
                if body.facts(base).range.is_natural() { self.offset_limit() } else { 1 },
            ),
            _ => self.global_address(base, access.offset),
        };
        let data = if data.is_empty() { Operand::None } else { self.vectors(&data) };
        let result = if returns {
            self.new_register(Bank::Vector, access.bytes().div_ceil(4) as u8)
        } else {
            Operand::None
        };
        let policy = if access.space == Space::Shared { 0 } else { self.policy(op, access, returns) };
        let modifiers =
            Modifiers { offset: address.offset, policy, scopes: access.avoids, ..Modifiers::default() };
        let mut marks = Marks::empty();
        marks.set(Marks::ORDERED, !access.is_plain());
        marks.set(Marks::INVARIANT, op == Op::Load && (access.is_invariant || access.space.memories() == 0));
        let last = if access.space == Space::Shared { second } else { address.base };
        self.before_access(op, access);
        self.emit(Inst::new(opcode, &[result, address.lane, data, last]).with(modifiers).marked(marks));
        self.after_access(op, access);
        words_of(result)
    }

    /// An access of LDS that is aligned to half its size is two neighbouring ones in one instruction.
    fn two_places(&mut self, base: Value, access: &Access, is_load: bool) -> (Address, Opcode) {
        let half = access.bytes() as i32 / 2;
        let fits = access.offset % half == 0 && (access.offset / half).rem_euclid(256) < 255;
        let address = self.lane_address(
            base,
            access.offset,
            if fits && self.body.constant(base).is_none() { 256 * half } else { 1 },
        );
        let first = address.offset / half;
        let op = if is_load { DS_READ2_B32 } else { DS_WRITE2_B32 }.plus(usize::from(half == 8));
        (Address { offset: (first + 1) << 8 | first, ..address }, op)
    }

    /// A buffer's lane offset, with the constant that `has_room` lets it move to the instruction.
    fn buffer_offset(&mut self, offset: Value, has_room: bool) -> (Operand, i32) {
        let body = self.body;
        let sum = body.with_constant(offset, Op::Int(IntOp::Add)).or(body.with_constant(offset, Op::Offset));
        let is_forward = |&(_, constant): &(Value, u64)| constant < 1 << 31;
        let (word, constant) = match (body.constant(offset), sum.filter(is_forward)) {
            (Some(constant), _) if has_room && constant < 1 << 31 => (ZERO, constant),
            (_, Some((rest, constant))) if has_room => (self.word(rest), constant),
            _ => (self.word(offset), 0),
        };
        let (own, rest) = Self::cut(constant as i32, self.offset_limit(), false);
        let word = self.advanced(&[word], rest);
        (if word[0] == ZERO { Operand::None } else { self.vectors(&word) }, own)
    }

    /// A buffer's descriptor and its scalar offset.
    fn buffer_scalars(&mut self, site: &Site<'_>, buffer: Buffer) -> [Operand; 2] {
        let descriptor: Words =
            site.operands[buffer.descriptor..][..4].iter().map(|&word| self.word(word)).collect();
        let skip = buffer.skip.map_or(ZERO, |skip| self.word(site.operands[skip]));
        let skip = match constant_of(&[skip]).and_then(|bits| inline_code(b's', bits)) {
            Some(_) if skip == ZERO && self.family == Family::Rdna4 => Operand::register(NULL, 1),
            Some(code) if self.family != Family::Rdna4 => Operand::Inline(code),
            _ => self.tuple(&[skip], Bank::Scalar),
        };
        [self.tuple(&descriptor, Bank::Scalar), skip]
    }

    fn buffer_policy(&self, bits: u64) -> u8 {
        bits as u8 & [0b1_0011, 0b111, 0b1_1111][self.family as usize]
    }

    /// A load, a store or an atomic. The data comes before the descriptor, and the policy last.
    pub(super) fn access_buffer(&mut self, site: &Site<'_>, buffer: Buffer) -> Words {
        let row = site.op.row();
        let loads = row.has(Flags::LOADS);
        let stores = row.has(Flags::STORES);
        let bits = site.immediate(self, site.operands.len() - 1);
        let mut opcode = site.op;
        let mut data: Words =
            site.operands[..buffer.descriptor].iter().flat_map(|&word| self.words(word)).collect();
        if let (BUFFER_STORE_SHORT, (word, true)) = (opcode, self.half(site.operands[0])) {
            (opcode, data[0]) = (FIRST_ROWS[BUFFER_ROWS][1].plus(UPPER_HALF), word);
        }
        let (lane, offset) = self.buffer_offset(site.operands[buffer.offset], true);
        let [descriptor, skip] = self.buffer_scalars(site, buffer);
        let count = site.result_words(self);
        let returns = loads
            && (!stores
                || self.body.results(site.value).any(|result| self.use_counts[result.as_u32() as usize] > 0));
        let data = match (stores, returns) {
            (true, true) => self.fresh(&data, Bank::Vector),
            (true, false) => self.vectors(&data),
            _ => Operand::None,
        };
        let result = match (returns, data) {
            (true, Operand::Virtual { number, .. }) => Operand::Virtual { number, offset: 0, count },
            (true, _) => self.new_register(Bank::Vector, count),
            _ => Operand::None,
        };
        let op = if loads && stores {
            Op::CompareExchange
        } else if loads {
            Op::Load
        } else {
            Op::Store
        };
        let access = Access { is_volatile: bits & VOLATILE != 0, ..Access::new(Space::Global, 4) };
        let asked = self.buffer_policy(bits) & if loads && stores { !1 } else { !0 };
        let modifiers =
            Modifiers { offset, policy: asked | self.policy(op, &access, returns), ..Modifiers::default() };
        let marks = if access.is_volatile { Marks::ORDERED } else { Marks::empty() };
        self.emit(Inst::new(opcode, &[result, lane, data, descriptor, skip]).with(modifiers).marked(marks));
        self.after_access(op, &access);
        words_of(result)
    }

    /// A load straight to LDS, from a buffer or else from the address that is its first operand.
    pub(super) fn load_to_lds(&mut self, site: &Site<'_>, buffer: Option<Buffer>, target: usize) -> Words {
        let count = site.operands.len();
        let bytes = site.immediate(self, target + 1) as u32;
        let offset = site.immediate(self, count - 2) as i32;
        let policy = self.buffer_policy(site.immediate(self, count - 1));
        let size = [1, 2, 4, 12, 16].iter().position(|&size| size == bytes).unwrap_or(2);
        let (op, operands, to_lds) = match buffer {
            Some(buffer) => {
                let (lane, _) = self.buffer_offset(site.operands[buffer.offset], false);
                let [descriptor, skip] = self.buffer_scalars(site, buffer);
                (
                    BUFFER_LOAD_UBYTE.plus(size_row(bytes).unwrap_or(2)),
                    vec![Operand::None, lane, Operand::None, descriptor, skip],
                    true,
                )
            }
            None => {
                let address = self.global_address(site.operands[0], 0);
                (
                    GLOBAL_LOAD_LDS_UBYTE.plus(size),
                    vec![Operand::None, address.lane, Operand::None, address.base],
                    false,
                )
            }
        };
        let start = site.operands[target];
        let sum = self
            .body
            .with_constant(start, Op::Offset)
            .or(self.body.with_constant(start, Op::Int(IntOp::Add)));
        match sum {
            Some((base, constant)) => self.salu(S_ADD_U32, sources![self.word(base), constant as u32]),
            None => self.salu(S_MOV_B32, sources![self.word(start)]),
        };
        self.last().operands_mut()[0] = Operand::register(M0, 1);
        self.glue();
        self.emit(Inst::new(op, &operands).with(Modifiers {
            offset,
            policy,
            to_lds,
            scopes: site.callee.scopes,
            ..Modifiers::default()
        }));
        Words::new()
    }
}
