//! From the kernel IR back to the llvm dialect, so that the executor can check each pass.
//!
//! Every value is an integer there too, and is cast for the ops that need a float or a pointer.

mod arithmetic;
mod calls;
mod memory;

use cranelift_entity::EntityRef;
use lowtide_ir::{BlockId, Builder, OpDef, RegionId as LlvmRegion, Type, TypeData, Types, ValueId};
use lowtide_targets::DataLayout;
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, GepIndex, NoWrap};

use crate::{Body, Format, Function, Op, RegionId, Space, TABLES, Ty, Value};

struct Exporter<'e> {
    function: &'e Function<'e>,
    b: Builder<'e>,
    output: LlvmRegion,
    layout: DataLayout,
    values: Vec<Option<ValueId>>,
    /// For each scope, where a `continue` goes and where a `break` does.
    blocks: Vec<[Option<BlockId>; 2]>,
    /// The address of each parameter's bytes.
    parameters: Vec<ValueId>,
    /// On AMD, one allocation for all the slots. An address there has 32 bits, too few for the executor's own.
    frame: Option<ValueId>,
    /// Where each slot starts in it.
    starts: Vec<u32>,
}

/// A new body for the kernel's `llvm.func`, and its one region.
pub fn export(function: &Function<'_>) -> (lowtide_ir::Body, LlvmRegion) {
    let cx = function.op.cx;
    let mut body = lowtide_ir::Body::default();
    let mut b = Builder { loc: function.op.loc(), ..Builder::new(cx, &mut body) };
    let types: Types = function.op.region(0).arguments().types().collect();
    let (region, entry) = b.new_region(&types);
    b.enter(entry);
    let mut exporter = Exporter {
        function,
        b,
        output: region,
        layout: DataLayout::parse(function.chip.vendor.data_layout())
            .expect("a vendor's layout is well formed"),
        values: vec![None; function.body.value_count()],
        blocks: vec![[None; 2]; function.body.scope_count()],
        parameters: Vec::new(),
        frame: None,
        starts: Vec::new(),
    };
    if function.chip.vendor == Vendor::Amd {
        exporter.make_frame();
    }
    for (argument, parameter) in
        exporter.b.body.arguments(entry).to_vec().into_iter().zip(&function.parameters)
    {
        let address = if parameter.is_in_memory { argument } else { exporter.on_stack(argument) };
        exporter.parameters.push(address);
    }
    exporter.region(Body::ENTRY);
    (body, region)
}

impl Exporter<'_> {
    fn int_type(&self, ty: Ty) -> Type {
        self.b.cx.int_type(ty.bits())
    }

    fn float_type(&self, format: Format) -> Type {
        let lane = self.b.cx.ty(TypeData::Float(format.lane()));
        if format.is_pair() { self.b.cx.vector_type(&[2], lane) } else { lane }
    }

    fn pointer(&self, space: Space) -> Type {
        let vendor = self.function.chip.vendor;
        let is_generic = space == Space::Parameter || space == Space::Private && vendor == Vendor::Nvidia;
        llvm::pointer(self.b.cx, if is_generic { 0 } else { space.number(vendor) })
    }

    fn int(&mut self, ty: Type, number: i64) -> ValueId {
        llvm::Constant::int(&mut self.b, ty, number)
    }

    fn op(&mut self, def: &'static OpDef, operands: &[ValueId], ty: Type) -> ValueId {
        self.b.op(def).operands(operands).result(ty)
    }

    fn by(&mut self, def: &'static OpDef, value: ValueId, number: i64) -> ValueId {
        let ty = self.b.type_of(value);
        let number = self.int(ty, number);
        self.op(def, &[value, number], ty)
    }

    fn intrinsic(&mut self, name: &str, operands: &[ValueId], ty: Type) -> ValueId {
        let name = self.b.cx.name(name);
        self.b
            .op(llvm::CallIntrinsic::def())
            .operands(operands)
            .set(llvm::CallIntrinsic::SLOT.intrinsic, name)
            .result(ty)
    }

    /// The same low bits as another type.
    fn cast(&mut self, value: ValueId, to: Type) -> ValueId {
        let cx = self.b.cx;
        let from = self.b.type_of(value);
        let bits = |ty| self.layout.bits(cx, ty).unwrap_or(0) as u32;
        let (def, next) = match (llvm::is_pointer(cx, from), llvm::is_pointer(cx, to)) {
            _ if from == to => return value,
            (true, true) => (llvm::AddrSpaceCast::def(), to),
            (true, _) if let Some(frame) = self.frame.filter(|_| from == self.pointer(Space::Private)) => {
                let ends = [value, frame].map(|end| {
                    let generic = self.cast(end, self.pointer(Space::Generic));
                    self.cast(generic, Type::I64)
                });
                let offset = self.op(&llvm::SUB, &ends, Type::I64);
                return self.cast(offset, to);
            }
            (true, _) => (&llvm::PTRTOINT, cx.int_type(bits(from))),
            _ if !from.is_int(cx) => (&llvm::BITCAST, cx.int_type(bits(from))),
            _ if bits(from) != bits(to) => {
                (if bits(from) < bits(to) { &llvm::ZEXT } else { &llvm::TRUNC }, cx.int_type(bits(to)))
            }
            (_, true) if let Some(frame) = self.frame.filter(|_| to == self.pointer(Space::Private)) => {
                return self.moved(frame, value);
            }
            (_, true) => (&llvm::INTTOPTR, to),
            _ => (&llvm::BITCAST, to),
        };
        let step = self.op(def, &[value], next);
        self.cast(step, to)
    }

    fn get(&mut self, value: Value) -> ValueId {
        let body = &self.function.body;
        let ty = self.int_type(body.ty(value));
        self.values[value.index()].unwrap_or_else(|| self.int(ty, body.signed_constant(value).unwrap_or(0)))
    }

    fn get_as(&mut self, value: Value, ty: Type) -> ValueId {
        let value = self.get(value);
        self.cast(value, ty)
    }

    fn set(&mut self, value: Value, new: ValueId) {
        self.values[value.index()] = Some(self.cast(new, self.int_type(self.function.body.ty(value))));
    }

    fn slot(&mut self, ty: Type, alignment: i64) -> ValueId {
        let one = self.int(Type::I32, 1);
        let space = llvm::address_space(self.b.cx, self.pointer(Space::Private)).unwrap_or(0);
        llvm::Alloca::build(&mut self.b, ty, one, space, Some(alignment))
    }

    fn make_frame(&mut self) {
        let mut end = 0u32;
        for slot in &self.function.slots {
            self.starts.push(end.next_multiple_of(slot.alignment));
            end = end.next_multiple_of(slot.alignment) + slot.bytes;
        }
        let alignment = self.function.slots.iter().map(|slot| slot.alignment).max();
        let bytes = llvm::array(self.b.cx, end.into(), Type::I8);
        self.frame = alignment.map(|alignment| self.slot(bytes, alignment.into()));
    }

    fn on_stack(&mut self, value: ValueId) -> ValueId {
        let address = self.slot(self.b.type_of(value), 16);
        llvm::Store::build(&mut self.b, value, address, Default::default());
        self.cast(address, self.pointer(Space::Generic))
    }

    fn advanced(&mut self, address: ValueId, bytes: i64) -> ValueId {
        let bytes = self.int(Type::I64, bytes);
        self.moved(address, bytes)
    }

    fn moved(&mut self, address: ValueId, bytes: ValueId) -> ValueId {
        llvm::GetElementPtr::build(
            &mut self.b,
            Type::I8,
            address,
            &[GepIndex::Dynamic(bytes)],
            NoWrap::empty(),
        )
    }

    fn block_for(&mut self, values: &[Value]) -> BlockId {
        let types: Types = values.iter().map(|&value| self.int_type(self.function.body.ty(value))).collect();
        let block = self.b.new_block(&types);
        for (value, &argument) in values.iter().zip(self.b.body.arguments(block)) {
            self.values[value.index()] = Some(argument);
        }
        block
    }

    fn enter(&mut self, block: BlockId) {
        self.b.body.append_block(self.output, block);
        self.b.enter(block);
    }

    fn jump(&mut self, block: Option<BlockId>, values: &[Value]) {
        let values: Vec<_> = values.iter().map(|&value| self.get(value)).collect();
        llvm::Br::build(&mut self.b, (block.expect("a jump's scope is open"), &values));
    }

    fn region(&mut self, region: RegionId) {
        let body = &self.function.body;
        for &value in body.region(region) {
            self.b.loc = self.function.places[body.place(value) as usize];
            let operands = body.operands(value);
            match body.op(value) {
                op if op.opens_scope() => self.scope(value),
                op @ (Op::Break | Op::Continue) => self
                    .jump(self.blocks[body.scope_of(value).index()][usize::from(op == Op::Break)], operands),
                Op::Return => _ = self.b.op(llvm::Return::def()).emit(),
                Op::Unreachable => _ = self.b.op(llvm::Unreachable::def()).emit(),
                Op::Call => self.call(value),
                op if op.has_access() => self.access(value, body.access(value)),
                _ => {
                    let new = self.arithmetic(value);
                    self.set(value, new);
                }
            }
        }
    }

    fn scope(&mut self, inst: Value) {
        let body = &self.function.body;
        let id = body.scope_of(inst);
        let scope = body.scope(id);
        let starts: Vec<_> = scope.regions.iter().map(|_| self.block_for(&scope.carried)).collect();
        let end = (!scope.breaks.is_empty()).then(|| self.block_for(&scope.results));
        self.blocks[id.index()] = [Some(starts[0]), end];
        if let [if_true, if_false] = starts[..] {
            let condition = self.get(body.operands(inst)[0]);
            llvm::CondBr::build(&mut self.b, condition, (if_true, &[]), (if_false, &[]));
        } else {
            self.jump(Some(starts[0]), body.operands(inst));
        }
        for (&region, start) in scope.regions.iter().zip(starts) {
            self.enter(start);
            self.region(region);
        }
        end.into_iter().for_each(|end| self.enter(end));
    }

    fn leaf(&mut self, value: Value) -> ValueId {
        let cx = self.b.cx;
        let function = self.function;
        let number = function.body.number(value);
        match function.body.op(value) {
            Op::Argument(_) => {
                let argument = function.arguments[number];
                let address =
                    self.advanced(self.parameters[argument.parameter as usize], argument.offset.into());
                llvm::Load::build(
                    &mut self.b,
                    cx.int_type(8 * u32::from(argument.bytes)),
                    address,
                    Default::default(),
                )
            }
            Op::Parameter => self.parameters[number],
            Op::Slot if self.frame.is_some() => self.int(Type::I32, self.starts[number].into()),
            Op::Slot => self.slot(
                llvm::array(cx, function.slots[number].bytes.into(), Type::I8),
                function.slots[number].alignment.into(),
            ),
            Op::Table => {
                let words = TABLES[number].words;
                let ty = cx.vector_type(&[words.len() as i64], Type::I32);
                let table = llvm::Constant::build(
                    &mut self.b,
                    ty,
                    cx.dense(ty, words.iter().map(|&word| cx.int(Type::I32, i64::from(word as i32)))),
                );
                self.on_stack(table)
            }
            _ => {
                let global = function.symbols[number];
                let address =
                    self.b.op(llvm::AddressOf::def()).set(llvm::AddressOf::SLOT.symbol, global.sym_name());
                address.result(llvm::pointer(cx, global.space()))
            }
        }
    }
}
