//! The lanes that each value of the llvm dialect has become, and the ops that only move them about.

use cranelift_entity::EntityRef;
use lowtide_ir::number::IntPredicate;
use lowtide_ir::{Attr, Result, Type, Value as Input, ValueId};
use lowtide_targets::llvm::{self, Blank};

use super::State;
use super::integers::Int;
use crate::{Facts, Op, Space, Ty, Value, Values, data};

#[derive(Clone, Copy, Default)]
pub enum Held {
    #[default]
    Nothing,
    One(Value),
    Many {
        start: u32,
        count: u32,
    },
    /// An entry of `patches`. Filling a large aggregate member by member would otherwise copy it each time.
    Patched(u32),
}

#[derive(Clone, Copy)]
pub struct Patch {
    whole: Held,
    at: usize,
    part: Held,
}

impl State<'_, '_> {
    fn hold(&mut self, lanes: &[Value]) -> Held {
        if let [lane] = *lanes {
            return Held::One(lane);
        }
        self.lanes.extend_from_slice(lanes);
        Held::Many { start: (self.lanes.len() - lanes.len()) as u32, count: lanes.len() as u32 }
    }

    fn held<'s>(&'s self, held: &'s Held) -> &'s [Value] {
        match held {
            Held::One(lane) => std::slice::from_ref(lane),
            &Held::Many { start, count } => &self.lanes[start as usize..][..count as usize],
            Held::Nothing | Held::Patched(_) => &[],
        }
    }

    #[inline]
    fn settle(&mut self, value: ValueId) -> Held {
        let mut held = self.frame.values[value.index()];
        if !matches!(held, Held::Patched(_)) {
            return held;
        }
        let mut patches = smallvec::SmallVec::<[Patch; 8]>::new();
        while let Held::Patched(index) = held {
            patches.push(self.patches[index as usize]);
            held = self.patches[index as usize].whole;
        }
        let mut lanes = smallvec::SmallVec::<[Value; 16]>::from_slice(self.held(&held));
        for Patch { at, part, .. } in patches.iter().rev() {
            let part = self.held(part);
            lanes[*at..][..part.len()].copy_from_slice(part);
        }
        self.frame.values[value.index()] = self.hold(&lanes);
        self.frame.values[value.index()]
    }

    #[inline]
    pub fn get_by_id(&mut self, value: ValueId) -> Values {
        let held = self.settle(value);
        Values::from_slice(self.held(&held))
    }

    #[inline]
    pub fn get(&mut self, value: Input<'_>) -> Values {
        self.get_by_id(value.id)
    }

    /// For a type that has one lane.
    pub fn one(&mut self, value: Input<'_>) -> Value {
        let held = self.settle(value.id);
        self.held(&held).first().copied().unwrap_or_default()
    }

    #[inline]
    pub fn set(&mut self, value: ValueId, lanes: &[Value]) {
        self.frame.values[value.index()] = self.hold(lanes);
    }

    fn take(&mut self, result: Input<'_>, whole: Input<'_>, at: usize) -> Result<()> {
        let count = self.layout(result.ty())?.lanes.len();
        self.frame.values[result.id.index()] = match self.settle(whole.id) {
            Held::Many { start, .. } if count == 1 => Held::One(self.lanes[start as usize + at]),
            Held::Many { start, .. } => Held::Many { start: start + at as u32, count: count as u32 },
            _ if count == 0 => Held::Nothing,
            held => held,
        };
        Ok(())
    }

    fn put(&mut self, result: Input<'_>, whole: Input<'_>, at: usize, part: Input<'_>) {
        let patch = Patch { part: self.settle(part.id), whole: self.frame.values[whole.id.index()], at };
        self.frame.values[result.id.index()] = Held::Patched(self.patches.len() as u32);
        self.patches.push(patch);
    }

    fn lane_at(&mut self, mut ty: Type, position: &[i64]) -> Result<usize> {
        let mut first = 0;
        for &index in position {
            let (lane, _, member) = self.member(ty, index as usize)?;
            first += lane;
            ty = member;
        }
        Ok(first)
    }

    pub fn extract_value(&mut self, op: llvm::ExtractValue<'_>) -> Result<()> {
        let at = self.lane_at(op.container().ty(), op.position())?;
        self.take(op.result(), op.container(), at)
    }

    pub fn insert_value(&mut self, op: llvm::InsertValue<'_>) -> Result<()> {
        let at = self.lane_at(op.container().ty(), op.position())?;
        self.put(op.result(), op.container(), at, op.value());
        Ok(())
    }

    /// The element that an index names, or else the index as a word.
    fn element_index(&mut self, position: Input<'_>, count: usize) -> std::result::Result<usize, Value> {
        let index = self.int(position).resized(&mut self.b, 32, false).limbs[0];
        self.b.constant(index).map(|index| index as usize % count).ok_or(index)
    }

    pub fn extract_element(&mut self, op: llvm::ExtractElement<'_>) -> Result<()> {
        let layout = self.layout(op.vector().ty())?;
        let index = match self.element_index(op.position(), layout.count) {
            Ok(element) => return self.take(op.result(), op.vector(), element * layout.stride()),
            Err(index) => index,
        };
        let lanes = self.get(op.vector());
        let mut chosen = Values::from_slice(&lanes[..layout.stride()]);
        for (element, number) in lanes.chunks(layout.stride()).zip(0..).skip(1) {
            let is_it = self.b.compare_with(IntPredicate::Eq, index, number);
            chosen
                .iter_mut()
                .zip(element)
                .for_each(|(chosen, &lane)| *chosen = self.b.select(is_it, lane, *chosen));
        }
        self.set(op.result().id, &chosen);
        Ok(())
    }

    pub fn insert_element(&mut self, op: llvm::InsertElement<'_>) -> Result<()> {
        let layout = self.layout(op.vector().ty())?;
        match self.element_index(op.position(), layout.count) {
            Ok(element) => self.put(op.result(), op.vector(), element * layout.stride(), op.value()),
            Err(index) => {
                let new = self.get(op.value());
                let mut lanes = self.get(op.vector());
                for (element, number) in lanes.chunks_mut(layout.stride()).zip(0..) {
                    let is_it = self.b.compare_with(IntPredicate::Eq, index, number);
                    element
                        .iter_mut()
                        .zip(&new)
                        .for_each(|(lane, &new)| *lane = self.b.select(is_it, new, *lane));
                }
                self.set(op.result().id, &lanes);
            }
        }
        Ok(())
    }

    pub fn shuffle(&mut self, op: llvm::ShuffleVector<'_>) -> Result<Values> {
        let layout = self.layout(op.first().ty())?;
        let stride = layout.stride();
        let sides = [op.first(), op.second()].map(|side| self.settle(side.id));
        let poison = self.blank(op.first().ty().element(self.cx), Blank::Poison)?;
        let element = |&index: &i64| match usize::try_from(index) {
            Ok(index) => &self.held(&sides[index / layout.count])[index % layout.count * stride..][..stride],
            Err(_) => &poison[..],
        };
        Ok(op.mask().iter().flat_map(element).copied().collect())
    }

    pub fn blank(&mut self, ty: Type, blank: Blank) -> Result<Values> {
        let lane = |state: &mut Self, ty| {
            if blank == Blank::Zero { state.b.bits(ty, 0) } else { state.b.undefined(ty) }
        };
        Ok(self.layout(ty)?.lanes.iter().map(|&bits| lane(self, Ty::holding(bits))).collect())
    }

    pub fn constant(&mut self, ty: Type, value: Attr) -> Result<Values> {
        let layout = self.layout(ty)?;
        if let Some(blank) = Blank::of(self.cx, value) {
            return self.blank(ty, blank);
        }
        if let [bits] = layout.lanes[..]
            && let Some(number) = data::number_bits(self.cx, ty, &self.cx[value])
        {
            return Ok([self.b.bits(Ty::holding(bits), number as u64)][..].into());
        }
        let bytes = data::constant_bytes(self.cx, &self.importer.layout, ty, value);
        let bytes =
            bytes.ok_or_else(|| self.refuse(format_args!("it has the constant {}", value.show(self.cx))))?;
        let fetch = |state: &mut Self, part: super::memory::Chunk| {
            let element = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let elements = bytes[part.offset as usize..].chunks(part.unit.into()).take(part.count.into());
            elements
                .map(|bytes| state.b.bits(Ty::holding(8 * u32::from(part.unit)), element(bytes)))
                .collect()
        };
        self.read(ty, 0, &|_| 16, &mut { fetch })
    }

    pub fn address_of(&mut self, op: llvm::AddressOf<'_>) -> Result<Values> {
        let cx = self.cx;
        let vendor = self.b.chip.vendor;
        let global = self.importer.symbols.get(op.symbol()).and_then(|symbol| symbol.to::<llvm::Global>());
        let global = global.ok_or_else(|| self.refuse("it takes the address of a function or an alias"))?;
        let space = data::space_of(global, vendor)?;
        let symbols = &mut self.function.symbols;
        let number = *self.symbol_numbers.entry(op.symbol()).or_insert_with(|| {
            symbols.push(global);
            symbols.len() - 1
        });
        let ty = space.ty(vendor);
        let facts = Facts::aligned(ty, data::alignment_of(global, &self.importer.layout));
        let address = self.b.leaf(Op::Symbol(space), number, ty, facts);
        let wanted =
            llvm::address_space(cx, op.result().ty()).and_then(|number| Space::numbered(number, vendor));
        Ok([self.cast_space(address, space, wanted.unwrap_or(space))][..].into())
    }

    pub fn cast_space(&mut self, address: Value, from: Space, to: Space) -> Value {
        let generic = if from == to { return address } else { self.b.to_generic(from, address) };
        self.b.in_space(to, generic)
    }

    /// A scalar integer.
    pub fn int(&mut self, value: Input<'_>) -> Int {
        Int { bits: value.ty().int_width(self.cx).unwrap_or(64), limbs: self.get(value) }
    }
}
