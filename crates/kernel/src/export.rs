//! From the kernel IR back to the llvm dialect, so that the executor can check each pass.
//!
//! Every value is an integer there too, and is cast for the ops that need a float or a pointer.

use cranelift_entity::EntityRef;
use lowtide_ir::number::{FloatOp, IntOp};
use lowtide_ir::{BlockId, Builder, OpDef, RegionId as LlvmRegion, Type, TypeData, Types, ValueId, View};
use lowtide_targets::DataLayout;
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, GepIndex, NoWrap, Ordering};

use crate::import::{members, word_widths};
use crate::{
    Access, Bits, Body, CalleeKind, Format, Function, Math, Number, Op, Reach, RegionId, Rounding, Space,
    TABLES, Ty, Value,
};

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

fn defined_as<'a, V: View<'a>, T: PartialEq + 'static>(row: T) -> Option<&'static OpDef> {
    V::DEFS.iter().copied().find(|def| def.row() == Some(&row))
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
        let (cx, from) = (self.b.cx, self.b.type_of(value));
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
        let (cx, function) = (self.b.cx, self.function);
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

    fn arithmetic(&mut self, value: Value) -> ValueId {
        let body = &self.function.body;
        let ty = self.int_type(body.ty(value));
        let inputs = body.operands(value);
        let x: Vec<_> = inputs.iter().map(|&input| self.get(input)).collect();
        let bits = i64::from(body.ty(value).bits());
        match body.op(value) {
            Op::Int(operation @ (IntOp::MinS | IntOp::MaxS | IntOp::MinU | IntOp::MaxU)) => {
                let name = format!("{operation:?}").to_lowercase();
                self.intrinsic(&format!("llvm.{}{}", &name[3..], &name[..3]), &x, ty)
            }
            Op::Int(operation) => {
                let def =
                    defined_as::<llvm::Wrapping, _>(operation).or(defined_as::<llvm::Dividing, _>(operation));
                let mut rhs = self.cast(x[1], ty);
                if matches!(operation, IntOp::Shl | IntOp::ShrS | IntOp::ShrU) {
                    rhs = self.by(&llvm::AND, rhs, bits - 1);
                }
                self.op(
                    def.or(defined_as::<llvm::IntBinary, _>(operation)).unwrap_or(&llvm::OR),
                    &[x[0], rhs],
                    ty,
                )
            }
            Op::Offset => self.op(&llvm::ADD, &x, ty),
            Op::MulHigh { is_signed } => {
                let wide = self.b.cx.int_type(2 * bits as u32);
                let factors = [0, 1]
                    .map(|side| self.op(if is_signed { &llvm::SEXT } else { &llvm::ZEXT }, &[x[side]], wide));
                let product = self.op(&llvm::MUL, &factors, wide);
                self.by(&llvm::LSHR, product, bits)
            }
            Op::Compare(predicate) => self
                .b
                .op(llvm::ICmp::def())
                .operands(&x)
                .set(llvm::ICmp::SLOT.predicate, predicate)
                .result(ty),
            Op::Select => self.op(llvm::Select::def(), &x, ty),
            Op::Bits(operation) => {
                let own = self.b.type_of(x[0]);
                let no = self.int(Type::I1, 0);
                match operation {
                    Bits::Count => self.intrinsic("llvm.ctpop", &x, own),
                    Bits::LeadingZeros => self.intrinsic("llvm.ctlz", &[x[0], no], own),
                    Bits::Reverse => self.intrinsic("llvm.bitreverse", &x, own),
                }
            }
            Op::Permute => {
                let bytes = self.b.cx.vector_type(&[4], Type::I8);
                let [first, second] = [0, 1].map(|side| self.cast(x[side], bytes));
                let selector = body.constant(inputs[2]).unwrap_or(0) as i64;
                llvm::ShuffleVector::build(
                    &mut self.b,
                    first,
                    second,
                    &[0, 4, 8, 12].map(|at| selector >> at & 7),
                )
            }
            Op::Low | Op::Extend { is_signed: false } => x[0],
            Op::Extend { .. } => self.op(&llvm::SEXT, &x, ty),
            Op::High => self.by(&llvm::LSHR, x[0], bits),
            Op::Pack => {
                let [low, high] = [0, 1].map(|side| self.cast(x[side], ty));
                let high = self.by(&llvm::SHL, high, bits / 2);
                self.op(&llvm::OR, &[low, high], ty)
            }
            Op::Float(math, format, rounding) => self.math(math, format, rounding, &x),
            Op::FloatCompare(predicate, format) => {
                let sides = [0, 1].map(|side| self.cast(x[side], self.float_type(format)));
                self.b
                    .op(llvm::FCmp::def())
                    .operands(&sides)
                    .set(llvm::FCmp::SLOT.predicate, predicate)
                    .result(ty)
            }
            Op::Convert { from, to, rounding } => self.convert(x[0], from, to, rounding),
            Op::ToGeneric(space) => {
                let address = self.cast(x[0], self.pointer(space));
                self.cast(address, self.pointer(Space::Generic))
            }
            Op::FromGeneric(space) => {
                let address = self.cast(x[0], self.pointer(Space::Generic));
                self.cast(address, self.pointer(space))
            }
            _ => self.leaf(value),
        }
    }

    fn math(&mut self, math: Math, format: Format, rounding: Rounding, words: &[ValueId]) -> ValueId {
        let ty = self.float_type(format);
        let mut x = words.to_vec();
        let floats = if math == Math::Ldexp { 1 } else { x.len() };
        x[..floats].iter_mut().for_each(|word| *word = self.cast(*word, ty));
        let own = format!("{math:?}").to_lowercase();
        let is_amd = self.function.chip.vendor == Vendor::Amd;
        let operation = [
            (Math::Add, FloatOp::Add),
            (Math::Sub, FloatOp::Sub),
            (Math::Mul, FloatOp::Mul),
            (Math::Div, FloatOp::Div),
        ];
        let name = match math {
            Math::Round => format!("llvm.{}", ["roundeven", "trunc", "floor", "ceil"][rounding as usize]),
            _ if rounding != Rounding::Nearest => {
                if math == Math::Sub {
                    x[1] = self.op(llvm::FNeg::def(), &x[1..], ty);
                }
                let way = ["rn", "rz", "rm", "rp"][rounding as usize];
                format!(
                    "llvm.nvvm.{}.{way}.{}",
                    own.replace("sub", "add"),
                    if format == Format::F64 { 'd' } else { 'f' }
                )
            }
            Math::Neg => return self.op(llvm::FNeg::def(), &x, ty),
            Math::Abs => "llvm.fabs".into(),
            Math::Min | Math::Max => format!("llvm.{own}imumnum"),
            Math::RoughSqrt => "llvm.sqrt".into(),
            Math::Rcp | Math::Sin | Math::Cos if is_amd => format!("llvm.amdgcn.{own}"),
            Math::Rcp => {
                format!("llvm.nvvm.rcp.approx.ftz.{}", if format == Format::F64 { 'd' } else { 'f' })
            }
            _ => match operation
                .into_iter()
                .find(|row| row.0 == math)
                .and_then(|row| defined_as::<llvm::FloatBinary, _>(row.1))
            {
                Some(def) => return self.op(def, &x, ty),
                None => format!("llvm.{own}"),
            },
        };
        self.intrinsic(&name, &x, ty)
    }

    fn convert(&mut self, word: ValueId, from: Number, to: Number, rounding: Rounding) -> ValueId {
        let ty = to.format().map_or(self.int_type(to.ty()), |format| self.float_type(format));
        let value = from.format().map_or(word, |format| self.cast(word, self.float_type(format)));
        let (def, directed) = match (from.format(), to.format()) {
            (Some(format), None) => {
                let whole = self.math(Math::Round, format, rounding, &[value]);
                return self.intrinsic(
                    if to.is_signed() { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" },
                    &[whole],
                    ty,
                );
            }
            (Some(_), _) if from.ty() < to.ty() => return self.op(&llvm::FPEXT, &[value], ty),
            (Some(_), _) => (&llvm::FPTRUNC, &llvm::intr::CONSTRAINED_FPTRUNC),
            _ if from.is_signed() => (&llvm::SITOFP, &llvm::intr::CONSTRAINED_SITOFP),
            _ => (&llvm::UITOFP, &llvm::intr::CONSTRAINED_UITOFP),
        };
        let way = match rounding {
            Rounding::Nearest => return self.op(def, &[value], ty),
            Rounding::Zero => llvm::Rounding::TowardZero,
            Rounding::Down => llvm::Rounding::Downward,
            Rounding::Up => llvm::Rounding::Upward,
        };
        let slot = llvm::intr::Rounded::SLOT;
        self.b
            .op(directed)
            .operand(value)
            .set(slot.rounding, way)
            .set(slot.exceptions, llvm::FloatExceptions::Ignore)
            .result(ty)
    }

    fn access(&mut self, value: Value, access: &Access) {
        let (cx, body) = (self.b.cx, &self.function.body);
        let names = match self.function.chip.vendor {
            Vendor::Amd => ["singlethread", "wavefront", "workgroup", "cluster", "agent"],
            Vendor::Nvidia => ["block", "block", "block", "cluster", "device"],
        };
        let scope = (access.reach != Reach::System).then(|| cx.name(names[access.reach as usize]));
        let Some((&base, inputs)) = body.operands(value).split_first() else {
            let slot = llvm::Fence::SLOT;
            self.b
                .op(llvm::Fence::def())
                .set(slot.ordering, access.ordering)
                .set_maybe(slot.syncscope, scope)
                .emit();
            return;
        };
        let base = self.get(base);
        let address = self.by(&llvm::ADD, base, access.offset.into());
        // A table is on the stack here, and its address is generic.
        let address = self.cast(
            address,
            self.pointer(if access.is_invariant && access.space == Space::Global {
                Space::Generic
            } else {
                access.space
            }),
        );
        let unit = cx.int_type(8 * u32::from(access.unit));
        let whole = if access.count > 1 { cx.vector_type(&[access.count.into()], unit) } else { unit };
        let alignment = i64::from(access.alignment);
        match body.op(value) {
            Op::Load => {
                let slot = llvm::Load::SLOT;
                let load = self
                    .b
                    .op(llvm::Load::def())
                    .operand(address)
                    .set(slot.alignment, alignment)
                    .set(slot.volatile, access.is_volatile);
                let loaded =
                    load.set(slot.ordering, access.ordering).set_maybe(slot.syncscope, scope).result(whole);
                self.split(
                    loaded,
                    &mut body.results(value),
                    &vec![8 * u32::from(access.unit); access.count.into()],
                );
            }
            Op::Store => {
                let stored = self.join(
                    whole,
                    &mut inputs.iter().copied(),
                    &vec![8 * u32::from(access.unit); access.count.into()],
                );
                let slot = llvm::Store::SLOT;
                let store =
                    self.b.op(llvm::Store::def()).operands(&[stored, address]).set(slot.alignment, alignment);
                store
                    .set(slot.volatile, access.is_volatile)
                    .set(slot.ordering, access.ordering)
                    .set_maybe(slot.syncscope, scope)
                    .emit();
            }
            Op::Atomic(operation, format) => {
                let ty = format.map_or(unit, |format| self.float_type(format));
                let operand = self.get_as(inputs[0], ty);
                let slot = llvm::AtomicRmw::SLOT;
                let update = self
                    .b
                    .op(llvm::AtomicRmw::def())
                    .operands(&[address, operand])
                    .set(slot.operation, operation);
                let old =
                    update.set(slot.ordering, access.ordering).set_maybe(slot.syncscope, scope).result(ty);
                self.set(value, old);
            }
            _ => {
                let [expected, new] = [0, 1].map(|position| self.get(inputs[position]));
                let slot = llvm::CmpXchg::SLOT;
                let exchange = self
                    .b
                    .op(llvm::CmpXchg::def())
                    .operands(&[address, expected, new])
                    .set(slot.success, access.ordering);
                let exchange =
                    exchange.set(slot.failure, Ordering::Monotonic).set_maybe(slot.syncscope, scope);
                let outcome = exchange.result(llvm::structure(cx, &[unit, Type::I1]));
                let old = llvm::ExtractValue::build(&mut self.b, outcome, &[0]);
                self.set(value, old);
            }
        }
    }

    fn join(&mut self, ty: Type, words: &mut dyn Iterator<Item = Value>, widths: &[u32]) -> ValueId {
        let all = self.b.cx.int_type(widths.iter().sum());
        let mut whole = self.int(all, 0);
        let mut start = 0;
        for (&width, word) in widths.iter().zip(words) {
            let word = self.get_as(word, self.b.cx.int_type(width));
            let word = self.cast(word, all);
            let placed = self.by(&llvm::SHL, word, start);
            whole = self.op(&llvm::OR, &[whole, placed], all);
            start += i64::from(width);
        }
        self.cast(whole, ty)
    }

    fn split(&mut self, value: ValueId, words: &mut dyn Iterator<Item = Value>, widths: &[u32]) {
        let whole = self.cast(value, self.b.cx.int_type(widths.iter().sum()));
        let mut start = 0;
        for (&width, word) in widths.iter().zip(words) {
            let shifted = self.by(&llvm::LSHR, whole, start);
            let part = self.cast(shifted, self.b.cx.int_type(width));
            self.set(word, part);
            start += i64::from(width);
        }
    }

    fn widths(&self, ty: Type) -> Vec<u32> {
        word_widths(self.b.cx, ty, &self.layout, self.function.chip.vendor).unwrap_or_default().to_vec()
    }

    fn argument(&mut self, ty: Type, words: &mut dyn Iterator<Item = Value>) -> ValueId {
        let Some(members) = members(self.b.cx, ty) else { return self.join(ty, words, &self.widths(ty)) };
        let empty = self.op(&llvm::POISON, &[], ty);
        members.zip(0..).fold(empty, |whole, (member, index)| {
            let member = self.argument(member, words);
            llvm::InsertValue::build(&mut self.b, whole, member, &[index])
        })
    }

    fn result(&mut self, value: ValueId, words: &mut dyn Iterator<Item = Value>) {
        let ty = self.b.type_of(value);
        let Some(members) = members(self.b.cx, ty) else { return self.split(value, words, &self.widths(ty)) };
        for index in 0..members.count() as i64 {
            let member = llvm::ExtractValue::build(&mut self.b, value, &[index]);
            self.result(member, words);
        }
    }

    fn call(&mut self, value: Value) {
        let body = &self.function.body;
        let callee = &self.function.callees[body.number(value)];
        let mut words = body.operands(value).iter().copied();
        let mut argument = |&ty: &Type| match words.clone().next().and_then(|word| body.signed_constant(word))
        {
            // The executor wants an immediate as one constant.
            Some(number) if ty.int_width(self.b.cx).is_some_and(|bits| bits <= 64) => {
                (words.next(), self.int(ty, number)).1
            }
            _ => self.argument(ty, &mut words),
        };
        let arguments: Vec<_> = callee.parameters.iter().map(&mut argument).collect();
        let call = match callee.kind {
            CalleeKind::External => llvm::Call::build(&mut self.b, callee.name, &arguments),
            CalleeKind::Intrinsic => self
                .b
                .op(llvm::CallIntrinsic::def())
                .operands(&arguments)
                .set(llvm::CallIntrinsic::SLOT.intrinsic, callee.name),
            CalleeKind::Assembly { constraints, is_volatile } => {
                let slot = llvm::InlineAsm::SLOT;
                let assembly =
                    self.b.op(llvm::InlineAsm::def()).operands(&arguments).set(slot.text, callee.name);
                assembly.set(slot.constraints, constraints).set(slot.has_side_effects, is_volatile)
            }
        };
        let call = call.finish(callee.result.as_slice());
        if let Some(&result) = self.b.body.results(call).first() {
            self.result(result, &mut body.results(value));
        }
    }
}
