//! Addresses, stack slots, and loads and stores cut into the pieces that the chip can move.

use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{ByteSlice, Name, Result, Type};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, GepIndex, Ordering};
use lowtide_targets::spaces::FAT_BUFFER_SPACE;
use smallvec::SmallVec;

use super::State;
use super::types::{Kind, Layout, Widths};
use crate::passes::widest_access;
use crate::{Access, Facts, Op, Piece, Reach, Slot, Space, Ty, Value, Values};

/// A copy of no more bytes than this is written out, and a longer one is a loop.
const MOST_UNROLLED_BYTES: u64 = 256;
const MOST_SLOT_BYTES: u64 = 1 << 24;

/// What one instruction moves.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub offset: i64,
    pub unit: u8,
    pub count: u8,
}

/// The most bytes that may be moved at an offset.
type Widest<'w> = &'w dyn Fn(i64) -> u32;

/// The names of scopes, for both vendors.
const REACHES: [(&str, Reach); 8] = [
    ("", Reach::System),
    ("agent", Reach::Device),
    ("device", Reach::Device),
    ("cluster", Reach::Cluster),
    ("workgroup", Reach::Block),
    ("block", Reach::Block),
    ("wavefront", Reach::Wave),
    ("singlethread", Reach::Thread),
];

fn chunks(start: i64, bytes: u32, has_wide_lanes: bool, widest: Widest<'_>) -> impl Iterator<Item = Chunk> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let offset = start + i64::from(done);
        let size = 1 << (bytes - done).min(widest(offset)).checked_ilog2()?;
        let unit = size.min(if has_wide_lanes { 8 } else { 4 });
        done += size;
        Some(Chunk { offset, unit: unit as u8, count: (size / unit) as u8 })
    })
}

fn alignment_at(alignment: u64, offset: i64) -> u8 {
    1 << (alignment | offset as u64 | 16).trailing_zeros()
}

impl State<'_, '_> {
    /// The bits of each lane in memory. NVIDIA stores an address of shared memory in more than it needs.
    fn stored_widths(&self, layout: &Layout) -> Widths {
        match layout.kind {
            Kind::Pointer(space) if layout.stride() == 1 => {
                Widths::from_elem(self.importer.layout.pointer_bits(space), layout.count)
            }
            _ => layout.lanes.clone(),
        }
    }

    /// Puts a value together from the chunks that `fetch` gives.
    pub fn read(
        &mut self,
        ty: Type,
        start: i64,
        widest: Widest<'_>,
        fetch: &mut dyn FnMut(&mut Self, Chunk) -> Values,
    ) -> Result<Values> {
        let layout = self.layout(ty)?;
        if layout.kind == Kind::Aggregate {
            let mut lanes = Values::new();
            for index in 0..layout.count {
                let (_, offset, member) = self.member(ty, index)?;
                lanes.extend(self.read(member, start + offset, widest, fetch)?);
            }
            return Ok(lanes);
        }
        let widths = self.stored_widths(&layout);
        let mut pieces = SmallVec::<[Piece; 8]>::new();
        for chunk in chunks(start, widths.iter().sum::<u32>().div_ceil(8), widths[0] == 64, widest) {
            pieces.extend(fetch(self, chunk).into_iter().map(|value| (value, 8 * u32::from(chunk.unit))));
        }
        let stored = self.b.repack(&pieces, widths);
        Ok(stored
            .into_iter()
            .zip(&layout.lanes)
            .map(|(lane, &bits)| self.b.resize(lane, Ty::holding(bits), false))
            .collect())
    }

    pub fn write(
        &mut self,
        (ty, lanes): (Type, &[Value]),
        start: i64,
        widest: Widest<'_>,
        put: &mut dyn FnMut(&mut Self, Chunk, &[Value]),
    ) -> Result<()> {
        let layout = self.layout(ty)?;
        if layout.kind == Kind::Aggregate {
            return (0..layout.count).try_for_each(|index| {
                let (lane, offset, member) = self.member(ty, index)?;
                self.write((member, &lanes[lane..]), start + offset, widest, put)
            });
        }
        let widths = self.stored_widths(&layout);
        let stored = |(&lane, &bits): (&Value, &u32)| (self.b.resize(lane, Ty::holding(bits), false), bits);
        let pieces: SmallVec<[Piece; 8]> = lanes.iter().zip(&widths).map(stored).collect();
        let plan: SmallVec<[Chunk; 4]> =
            chunks(start, widths.iter().sum::<u32>().div_ceil(8), widths[0] == 64, widest).collect();
        let units =
            plan.iter().flat_map(|chunk| std::iter::repeat_n(8 * u32::from(chunk.unit), chunk.count.into()));
        let mut values = &self.b.repack(&pieces, units)[..];
        for chunk in plan {
            put(self, chunk, values.split_off(..usize::from(chunk.count)).unwrap_or_default());
        }
        Ok(())
    }

    /// The current op's own alias scopes, or none if one has no bit, and those that it avoids.
    pub fn alias_scopes(&mut self) -> (u8, u8) {
        let op = self.current;
        let mut bits = |list: Option<lowtide_ir::Attr>| {
            let scopes = list.and_then(|list| list.as_array(op.cx)).unwrap_or_default();
            let bit = |scope: &lowtide_ir::Attr| {
                let known = self.scopes.iter().position(|known| known == scope);
                self.scopes.extend((known.is_none() && self.scopes.len() < 8).then_some(*scope));
                self.scopes.iter().position(|known| known == scope).map(|position| 1u8 << position)
            };
            scopes.iter().map(bit).collect::<SmallVec<[_; 4]>>()
        };
        let own: Option<u8> =
            bits(op.attr_of::<llvm::AliasScopes>()).into_iter().try_fold(0, |all, bit| Some(all | bit?));
        let avoided =
            bits(op.attr_of::<llvm::NoAliasScopes>()).into_iter().flatten().fold(0, |all, bit| all | bit);
        (own.unwrap_or(0), avoided)
    }

    /// An access through a pointer of this type. AMD's fat pointers lead to global memory.
    pub fn access(&mut self, pointer: Type, ordering: Ordering, scope: Option<Name>) -> Result<Access> {
        let is_fat = self.b.chip.vendor == Vendor::Amd
            && llvm::address_space(self.cx, pointer) == Some(FAT_BUFFER_SPACE);
        let mut access = Access::new(if is_fat { Space::Global } else { self.space(pointer)? }, 1);
        if self.b.chip.vendor == Vendor::Amd {
            access.avoids = self.alias_scopes().1;
        }
        access.ordering = if ordering == Ordering::Unordered { Ordering::Monotonic } else { ordering };
        if let Some(written) = scope.map(|scope| &self.cx[scope]) {
            let stem =
                written.strip_suffix(b"one-as").map_or(&**written, |stem| stem.trim_end_with(|c| c == '-'));
            let row = REACHES.iter().find(|row| row.0.as_bytes() == stem);
            access.reach = row
                .ok_or_else(|| self.refuse(format_args!("it has the scope \"{}\"", written.escape_bytes())))?
                .1;
            if stem.len() < written.len() && self.b.chip.vendor == Vendor::Amd {
                access.orders = access.space.memories();
            }
        }
        if access.reach == Reach::Cluster && !self.b.chip.has_clusters() {
            access.reach = Reach::Device;
        }
        Ok(access)
    }

    /// The best that is known of an address's alignment, and the space that it is known to be in.
    fn known_place(&self, address: &[Value], stated: u64, access: &Access) -> (u64, Space) {
        let &[address] = address else { return (stated, access.space) };
        let space = match self.b.op(address) {
            Op::ToGeneric(space) if access.space == Space::Generic => space,
            _ => access.space,
        };
        (stated.max(1 << self.b.facts(address).trailing_zeros().min(4)), space)
    }

    pub fn load_from(
        &mut self,
        ty: Type,
        address: &[Value],
        alignment: u64,
        access: Access,
    ) -> Result<Values> {
        let (alignment, space) = self.known_place(address, alignment, &access);
        let chip = self.b.chip;
        let is_invariant = access.is_invariant || self.is_read_only(address[0]);
        let mut fetch = |state: &mut Self, Chunk { offset, unit, count }| {
            let alignment = alignment_at(alignment, offset);
            let access = Access { offset: offset as i32, unit, count, alignment, is_invariant, ..access };
            match *address {
                [address] => state.b.load(address, access),
                _ => state.access_buffer(Op::Load, address, &[], access),
            }
        };
        self.read(ty, 0, &|offset| widest_access(chip, space, alignment_at(alignment, offset)), &mut fetch)
    }

    pub fn store_to(
        &mut self,
        value: (Type, &[Value]),
        address: &[Value],
        alignment: u64,
        access: Access,
    ) -> Result<()> {
        let (alignment, space) = self.known_place(address, alignment, &access);
        let chip = self.b.chip;
        let mut put = |state: &mut Self, Chunk { offset, unit, count }, values: &[Value]| {
            let access = Access {
                offset: offset as i32,
                unit,
                count,
                alignment: alignment_at(alignment, offset),
                ..access
            };
            match *address {
                [address] => state.b.store(address, values, access),
                _ => drop(state.access_buffer(Op::Store, address, values, access)),
            }
        };
        self.write(value, 0, &|offset| widest_access(chip, space, alignment_at(alignment, offset)), &mut put)
    }

    /// Whether an address is made from a parameter that nothing writes through.
    fn is_read_only(&self, mut address: Value) -> bool {
        while matches!(self.b.op(address), Op::Offset | Op::ToGeneric(_)) && self.has_read_only_parameters {
            address = self.b.operands(address)[0];
        }
        matches!(self.b.op(address), Op::Argument(_))
            && self.function.arguments[self.b.number(address)].is_read_only
    }

    /// An atomic access must be one instruction.
    fn check_atomic(&self, ty: Type, alignment: u64, access: &Access) -> Result<()> {
        let size = self.size_of(ty)?;
        match access.ordering != Ordering::NotAtomic && (size > 8 || alignment < size) {
            true => Err(self.refuse("it is atomic, and either of more than 64 bits or not aligned")),
            false => Ok(()),
        }
    }

    pub fn load(&mut self, op: llvm::Load<'_>) -> Result<Values> {
        let ty = op.result().ty();
        let access = self.access(op.address().ty(), op.ordering(), op.syncscope())?;
        let access = Access {
            is_volatile: op.volatile(),
            is_nontemporal: op.nontemporal(),
            is_invariant: op.invariant(),
            ..access
        };
        let alignment = op.alignment().map_or_else(|| self.alignment_of(ty), |bytes| bytes.max(1) as u64);
        self.check_atomic(ty, alignment, &access)?;
        let address = self.get(op.address());
        self.load_from(ty, &address, alignment, access)
    }

    pub fn store(&mut self, op: llvm::Store<'_>) -> Result<()> {
        let ty = op.value().ty();
        let access = self.access(op.address().ty(), op.ordering(), op.syncscope())?;
        let access = Access { is_volatile: op.volatile(), is_nontemporal: op.nontemporal(), ..access };
        let alignment = op.alignment().map_or_else(|| self.alignment_of(ty), |bytes| bytes.max(1) as u64);
        self.check_atomic(ty, alignment, &access)?;
        let [lanes, address] = [op.value(), op.address()].map(|value| self.get(value));
        self.store_to((ty, &lanes), &address, alignment, access)
    }

    pub fn element_address(&mut self, op: llvm::GetElementPtr<'_>) -> Result<Values> {
        let cx = self.cx;
        let layout = self.layout(op.result().ty())?;
        let mut addresses = self.get(op.base());
        if addresses.len() < layout.lanes.len() {
            addresses = addresses.repeat(layout.count).into();
        }
        let mut ty = None;
        for index in op.indices() {
            let (constant, size, inner) = match (ty, index) {
                (Some(outer), GepIndex::Constant(field)) if llvm::as_struct(cx, outer).is_some() => {
                    let offset = self.importer.layout.offset(cx, outer, field.into()).unwrap_or(0);
                    (offset, 1, llvm::member(cx, outer, field.into()).unwrap_or(Type::NONE))
                }
                _ => {
                    let inner = ty.map_or(op.element(), |outer| {
                        llvm::as_array(cx, outer).map_or(outer.element(cx), |array| array.1)
                    });
                    (
                        if let GepIndex::Constant(index) = index { index.into() } else { 0 },
                        self.size_of(inner)?,
                        inner,
                    )
                }
            };
            ty = Some(inner);
            let dynamic = match index {
                GepIndex::Dynamic(value) => {
                    let lanes = self.get(value);
                    self.layout(value.ty())?.ints(&mut self.b, &lanes)
                }
                GepIndex::Constant(_) => SmallVec::new(),
            };
            // The first lane of a fat pointer is its offset.
            for (address, element) in addresses.iter_mut().step_by(layout.stride()).zip(0..) {
                let b = &mut self.b;
                let ty = b.ty(*address);
                let count = match dynamic.get(element).or(dynamic.first()) {
                    Some(index) => index.resized(b, ty.bits(), true).limbs[0],
                    None => b.bits(ty, constant as u64),
                };
                let bytes = b.int_by(IntOp::Mul, count, size);
                *address = b.offset(*address, bytes);
            }
        }
        Ok(addresses)
    }

    /// Gives its address in private memory.
    pub fn new_slot(&mut self, bytes: u64, alignment: u64) -> Result<Value> {
        if bytes > MOST_SLOT_BYTES {
            return Err(self.refuse(format_args!("it takes more than {MOST_SLOT_BYTES} bytes of stack")));
        }
        // A larger alignment costs little, and lets neighbouring accesses merge.
        let alignment = alignment.max(bytes.next_power_of_two().min(16));
        self.function.slots.push(Slot { bytes: bytes as u32, alignment: alignment as u32 });
        let ty = Space::Private.ty(self.b.chip.vendor);
        Ok(self.b.leaf(Op::Slot, self.function.slots.len() - 1, ty, Facts::aligned(ty, alignment)))
    }

    pub fn alloca(&mut self, op: llvm::Alloca<'_>) -> Result<Values> {
        let count = self.int(op.count()).resized(&mut self.b, 64, false).limbs[0];
        let count = self.b.constant(count).ok_or_else(|| self.refuse("its size is not a constant"))?;
        let alignment = self.alignment_of(op.element()).max(op.alignment() as u64);
        let slot = self.new_slot(self.size_of(op.element())?.saturating_mul(count), alignment)?;
        let space = self.space(op.result().ty())?;
        Ok([self.cast_space(slot, Space::Private, space)][..].into())
    }

    /// `memcpy` and `memmove`, or with a byte for a source, `memset`.
    pub fn transfer(
        &mut self,
        target: Endpoint,
        source: Source,
        length: Value,
        may_overlap: bool,
    ) -> Result<()> {
        let vector = |bytes: u64| match bytes % 4 {
            0 => self.cx.vector_type(&[bytes as i64 / 4], Type::I32),
            _ => self.cx.vector_type(&[bytes as i64], Type::I8),
        };
        let length = self.b.resize(length, Ty::B64, false);
        if let Some(bytes) = self.b.constant(length).filter(|&bytes| bytes <= MOST_UNROLLED_BYTES) {
            return if bytes == 0 { Ok(()) } else { self.transfer_part(target, source, None, vector(bytes)) };
        }
        let known = |end: Endpoint| self.known_place(&[end.address], end.alignment, &end.access).0;
        let mut step = known(target).min(1 << self.b.facts(length).trailing_zeros().min(4));
        let mut goes_down = self.b.bool(false);
        if let Source::Memory(from) = source {
            step = step.min(self.known_place(&[from.address], from.alignment, &from.access).0);
            if may_overlap {
                let [to, from] = [target, from].map(|end| self.b.to_generic(end.access.space, end.address));
                goes_down = self.b.compare(IntPredicate::Ugt, to, from);
            }
        }
        let first = self.b.bits(Ty::B64, 0);
        let (label, carried) = self.b.begin_loop(&[first], u8::MAX, crate::Unroll::Never);
        let is_done = self.b.compare(IntPredicate::Uge, carried[0], length);
        self.b.begin_if(is_done);
        self.b.break_to(label, &[]);
        self.b.end();
        let next = self.b.int_by(IntOp::Add, carried[0], step);
        let from_end = self.b.int(IntOp::Sub, length, next);
        let offset = self.b.select(goes_down, from_end, carried[0]);
        self.transfer_part(target, source, Some((offset, step)), vector(step))?;
        self.b.continue_to(label, &[next]);
        self.b.end();
        Ok(())
    }

    /// `place` is an offset, and what that is a multiple of.
    fn transfer_part(
        &mut self,
        target: Endpoint,
        source: Source,
        place: Option<(Value, u64)>,
        ty: Type,
    ) -> Result<()> {
        let at = |state: &mut Self, end: Endpoint| {
            let Some((offset, step)) = place else { return (end.address, end.alignment) };
            let offset = state.b.resize(offset, state.b.ty(end.address), false);
            (state.b.offset(end.address, offset), step)
        };
        let lanes = match source {
            Source::Memory(from) => {
                let (address, alignment) = at(self, from);
                self.load_from(ty, &[address], alignment, from.access)?
            }
            Source::Byte(byte) => {
                let layout = self.layout(ty)?;
                let lane = if layout.lanes[0] == 8 { byte } else { self.b.permute(byte, byte, 0) };
                Values::from_elem(lane, layout.count)
            }
        };
        let (address, alignment) = at(self, target);
        self.store_to((ty, &lanes), &[address], alignment, target.access)
    }
}

#[derive(Clone, Copy)]
pub struct Endpoint {
    pub address: Value,
    pub alignment: u64,
    pub access: Access,
}

#[derive(Clone, Copy)]
pub enum Source {
    Memory(Endpoint),
    Byte(Value),
}
