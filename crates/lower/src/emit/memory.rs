//! Pointers, loads, stores and stack slots.

use lowtide_ir::number::CastOp;
use lowtide_ir::{Type, ValueId};
use lowtide_targets::llvm::{self, Access, GepIndex, NoWrap};

use crate::Lowering;

/// Enough for the widest access that either vendor has.
pub const WIDEST_ALIGNMENT: i64 = 16;

impl Lowering<'_> {
    /// `pointer` moved on by `count` values of the type `element`.
    pub fn advance(&mut self, pointer: ValueId, element: Type, count: ValueId, no_wrap: NoWrap) -> ValueId {
        if self.is_lean() && self.constant_int(count) == Some(0) {
            return pointer;
        }
        llvm::GetElementPtr::build(self, element, pointer, &[GepIndex::Dynamic(count)], no_wrap)
    }

    /// The address of a member of the aggregate at `pointer`.
    pub fn member_address(&mut self, pointer: ValueId, aggregate: Type, position: &[i32]) -> ValueId {
        let indices: Vec<_> = [0].iter().chain(position).map(|&index| GepIndex::Constant(index)).collect();
        llvm::GetElementPtr::build(self, aggregate, pointer, &indices, NoWrap::NONE)
    }

    pub fn to_address_space(&mut self, pointer: ValueId, space: u32) -> ValueId {
        let ty = llvm::pointer(self.cx, space);
        if self.type_of(pointer) == ty {
            pointer
        } else {
            self.op(llvm::AddrSpaceCast::def()).operand(pointer).result(ty)
        }
    }

    /// The type that a scalar or a row has in memory.
    ///
    /// An element of a memref takes whole bytes, where LLVM packs the lanes of a vector. So that both kinds of
    /// access agree, lanes such as `i4` are widened on the way to memory and narrowed on the way back.
    pub fn memory_type(&self, ty: Type) -> Type {
        match ty.element(self.cx).int_width(self.cx).filter(|_| ty.is_vector(self.cx)) {
            Some(width) => ty.with_element(self.cx, self.cx.int_type(width.next_power_of_two().max(8))),
            None => ty,
        }
    }

    pub fn load(&mut self, ty: Type, address: ValueId, access: Access) -> ValueId {
        llvm::Load::build(self, ty, address, access)
    }

    pub fn store(&mut self, value: ValueId, address: ValueId, access: Access) {
        llvm::Store::build(self, value, address, access);
    }

    /// Reads a row from consecutive elements of a memref. See [`Self::memory_type`].
    pub fn load_row(&mut self, ty: Type, address: ValueId, access: Access) -> ValueId {
        let stored = self.load(self.memory_type(ty), address, access);
        self.cast(CastOp::UnsignedResize, stored, ty)
    }

    pub fn store_row(&mut self, row: ValueId, address: ValueId, access: Access) {
        let stored = self.cast(CastOp::UnsignedResize, row, self.memory_type(self.type_of(row)));
        self.store(stored, address, access);
    }

    /// The alignment of a new buffer of `length` elements, if it is not to be left to LLVM.
    ///
    /// `memref.view` may read bytes as any type that fits in them, and a GPU faults on a misaligned access.
    pub fn buffer_alignment(&self, element: Type, length: Option<i64>, asked: Option<i64>) -> Option<i64> {
        let length =
            length.filter(|length| (1..WIDEST_ALIGNMENT).contains(length)).unwrap_or(WIDEST_ALIGNMENT);
        asked.or((element == Type::I8 && self.options.target.is_some()).then(|| 1 << length.ilog2()))
    }

    /// Room on the stack for `count` values, as a pointer in `space`.
    pub fn alloca(&mut self, element: Type, count: ValueId, space: u32, alignment: Option<i64>) -> ValueId {
        self.tally.uses_stack = true;
        let stack = self.options.target.map_or(space, |target| target.stack_space);
        let alignment = self.buffer_alignment(element, self.constant_int(count), alignment);
        let pointer = llvm::Alloca::build(self, element, count, stack, alignment);
        self.to_address_space(pointer, space)
    }

    /// Room for one value. It is made once for the function, so that a loop does not grow the stack.
    pub fn stack_slot(&mut self, ty: Type) -> ValueId {
        self.in_entry_block(|out| {
            let one = out.index(1);
            out.alloca(ty, one, 0, None)
        })
    }

    /// A pointer to a copy of `value`.
    pub fn spill(&mut self, value: ValueId) -> ValueId {
        let slot = self.stack_slot(self.type_of(value));
        self.store(value, slot, Access::default());
        slot
    }
}
