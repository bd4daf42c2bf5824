//! A function's parameters and result, and what its pointers are used for.

use cranelift_entity::EntityRef;
use lowtide_dialects::function::argument_attrs;
use lowtide_ir::{Op as InputOp, Result, Type, ValueId};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, intr};
use rustc_hash::FxHashMap;

use super::State;
use super::memory::{Chunk, Endpoint, Source};
use super::shape::Shape;
use crate::{Access, Argument, Facts, Op, Parameter, Space, Ty, Value, Values};

#[derive(Clone, Copy, PartialEq, PartialOrd, Default)]
pub enum Use {
    #[default]
    Read,
    /// It is written through, or handed to a call.
    Written,
    /// It is stored, or passed to a block, and so may outlive the code that can be seen.
    Kept,
}

/// The furthest-reaching use of each argument and stack slot of a function, and of the addresses made from it.
pub fn pointer_uses(shape: &Shape<'_>) -> FxHashMap<ValueId, Use> {
    let entry = shape.nodes[0].block;
    let mut roots = vec![None; entry.first().map_or(0, |op| op.body.value_count())];
    entry.arguments().iter().for_each(|argument| roots[argument.id.index()] = Some(argument.id));
    let mut uses = FxHashMap::default();
    for op in shape.nodes.iter().flat_map(|node| node.block.ops()) {
        let result = op.results().get(0).map(|result| result.id);
        if let Some(result) = result.filter(|_| op.is::<llvm::Alloca>()) {
            roots[result.index()] = Some(result);
        }
        for (position, operand) in op.operands().iter().enumerate() {
            let Some(root) = roots[operand.id.index()] else { continue };
            match (use_by(op, position), result) {
                (None, Some(result)) if roots[result.index()].is_none() => roots[result.index()] = Some(root),
                (found, _) => {
                    let worst: &mut Use = uses.entry(root).or_default();
                    let found = found.unwrap_or(Use::Kept);
                    *worst = if found > *worst { found } else { *worst };
                }
            }
        }
    }
    uses
}

/// `None` if the op's result holds the address.
fn use_by(op: InputOp<'_>, position: usize) -> Option<Use> {
    let derives = op.is::<llvm::GetElementPtr>() || op.is::<llvm::AddrSpaceCast>() || op.is::<llvm::Cast>();
    let carries = op.is::<llvm::InsertValue>() || op.is::<llvm::ExtractValue>() || op.is::<llvm::IntToPtr>();
    Some(match position {
        _ if derives || carries || op.def().row::<lowtide_ir::number::IntOp>().is_some() => return None,
        _ if op.is::<llvm::Load>() || op.is::<llvm::ICmp>() => Use::Read,
        1 if op.is::<intr::Transfer>() => Use::Read,
        0 if op.is::<llvm::Store>() => Use::Kept,
        _ if op.successors().len() > 0 || op.is::<llvm::Select>() => Use::Kept,
        _ => Use::Written,
    })
}

impl State<'_, '_> {
    fn parameter(&self, ty: Type, least_alignment: u64, is_in_memory: bool) -> Result<Parameter> {
        let alignment = self.alignment_of(ty).max(least_alignment) as u32;
        Ok(Parameter { ty, bytes: self.size_of(ty)?.min(u32::MAX.into()) as u32, alignment, is_in_memory })
    }

    /// The lanes of the outermost function's arguments.
    pub fn arguments(&mut self) -> Result<Values> {
        let cx = self.cx;
        let function = self.frame.function;
        let is_kernel = self.function.is_kernel;
        let mut uses = None;
        let mut lanes = Values::new();
        // Where the first so many parameters end.
        let mut counted = 0;
        let mut end = 0u64;
        for (position, argument) in function.body().arguments().iter().enumerate() {
            let attr = |name: &str| argument_attrs(*function, position)?.get(cx, name);
            let alignment = attr("llvm.align").and_then(|bytes| bytes.as_int(cx)).unwrap_or(1) as u64;
            let shape = self.frame.shape.clone();
            let mut is_only_read = || {
                let uses: &mut FxHashMap<_, _> = uses.get_or_insert_with(|| pointer_uses(&shape));
                uses.get(&argument.id).is_none_or(|&found| found == Use::Read)
            };
            let by_reference = attr("llvm.byref").filter(|_| is_kernel && self.b.chip.vendor == Vendor::Amd);
            if let Some(pointee) = attr("llvm.byval").or(by_reference).and_then(|ty| ty.as_type(cx)) {
                let stays = by_reference.is_some()
                    || is_kernel && (attr("nvvm.grid_constant").is_some() || is_only_read());
                lanes.push(self.parameter_in_memory(position, pointee, argument.ty(), alignment, stays)?);
                continue;
            }
            self.function.parameters.push(self.parameter(argument.ty(), 1, false)?);
            let space = llvm::address_space(cx, argument.ty());
            let is_launch_pointer = is_kernel && space == Some(0);
            let is_read_only = is_kernel
                && attr("llvm.noalias").is_some()
                && (attr("llvm.readonly").is_some() || is_only_read());
            self.has_read_only_parameters |= is_read_only;
            let mut fetch = |state: &mut Self, chunk: Chunk| {
                let element = |index: u8| {
                    let offset = chunk.offset as u32 + u32::from(index * chunk.unit);
                    let arguments = &mut state.function.arguments;
                    arguments.push(Argument {
                        parameter: position as u32,
                        offset,
                        bytes: chunk.unit,
                        is_launch_pointer,
                        is_read_only,
                    });
                    let ty = Ty::holding(8 * u32::from(chunk.unit));
                    let known = Facts::new(ty, None, u64::MAX >> (64 - 8 * chunk.unit) & !(alignment - 1));
                    let value = state.b.leaf(Op::Argument(ty), arguments.len() - 1, ty, known);
                    if is_launch_pointer { state.b.to_generic(Space::Global, value) } else { value }
                };
                (0..chunk.count).map(element).collect()
            };
            // AMD's arguments are one aligned block, so a packed one may well be aligned all the same.
            let is_in_block = is_kernel && self.b.chip.vendor == Vendor::Amd;
            let natural = self.alignment_of(argument.ty());
            let own = self.function.parameters[position];
            let before = self.function.parameters[counted..position].iter();
            end = before.fold(end, |end, earlier| {
                end.next_multiple_of(earlier.alignment.into()) + u64::from(earlier.bytes)
            });
            counted = position;
            let start = end.next_multiple_of(own.alignment.into());
            let low_bits = |offset: u64| if is_in_block { start + offset } else { natural | offset };
            lanes.extend(self.read(
                argument.ty(),
                0,
                &|offset| 1 << (low_bits(offset as u64) | 8).trailing_zeros(),
                &mut fetch,
            )?);
        }
        let result = function.signature().result.map(|ty| self.parameter(ty, 1, false));
        self.function.result = result.transpose()?;
        Ok(lanes)
    }

    /// Unless it `stays` among the arguments, the function gets a copy of its own.
    fn parameter_in_memory(
        &mut self,
        position: usize,
        pointee: Type,
        pointer: Type,
        alignment: u64,
        stays: bool,
    ) -> Result<Value> {
        let parameter = self.parameter(pointee, alignment, true)?;
        self.function.parameters.push(parameter);
        let alignment = parameter.alignment.into();
        let address = self.b.leaf(Op::Parameter, position, Ty::B64, Facts::aligned(Ty::B64, alignment));
        let wanted = self.space(pointer)?;
        if stays {
            let wanted = if wanted == Space::Constant { Space::Parameter } else { wanted };
            return Ok(self.cast_space(address, Space::Parameter, wanted));
        }
        let copy = self.copy_to_stack(
            Endpoint { address, alignment, access: Access::new(Space::Parameter, 1) },
            pointee,
        )?;
        Ok(self.cast_space(copy, Space::Private, wanted))
    }

    /// Gives the copy's address in private memory.
    pub fn copy_to_stack(&mut self, source: Endpoint, ty: Type) -> Result<Value> {
        let bytes = self.size_of(ty)?;
        let alignment = source.alignment.max(self.alignment_of(ty));
        let address = self.new_slot(bytes, alignment)?;
        let length = self.b.bits(Ty::B64, bytes);
        let target = Endpoint { address, alignment, access: Access::new(Space::Private, 1) };
        self.transfer(target, Source::Memory(source), length, false).map(|()| address)
    }

    pub fn return_value(&mut self, ty: Type, lanes: &[Value]) -> Result<()> {
        let natural = self.alignment_of(ty);
        let mut values = Values::new();
        self.function.returned.clear();
        let mut put = |state: &mut Self, chunk: Chunk, elements: &[Value]| {
            values.extend_from_slice(elements);
            state.function.returned.extend((0..chunk.count).map(|index| Argument {
                parameter: 0,
                offset: chunk.offset as u32 + u32::from(index * chunk.unit),
                bytes: chunk.unit,
                is_launch_pointer: false,
                is_read_only: false,
            }));
        };
        self.write((ty, lanes), 0, &|offset| 1 << (natural | offset as u64 | 8).trailing_zeros(), &mut put)?;
        self.b.return_with(&values);
        Ok(())
    }
}
