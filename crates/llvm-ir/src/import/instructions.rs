//! Reading each instruction but calls and phis. A constant expression is one of them in parentheses.

use lowtide_ir::number::{FloatPredicate, IntPredicate};
use lowtide_ir::{Attr, Loc, OpDef, Result, Type, ValueId, View, bail, ensure};
use lowtide_targets::llvm::{self, AtomicOp, FastMath, NoWrap, Ordering, Overflow};

use super::Importer;
use super::body::Instruction;
use super::tokens::Kind;
use crate::keywords::FAST_MATH;

const BINARY: [&[&OpDef]; 5] = [
    llvm::Wrapping::DEFS,
    llvm::Dividing::DEFS,
    llvm::IntBinary::DEFS,
    llvm::Or::DEFS,
    llvm::FloatBinary::DEFS,
];
const CASTS: [&[&OpDef]; 5] = [
    llvm::Cast::DEFS,
    llvm::UnsignedCast::DEFS,
    llvm::Trunc::DEFS,
    llvm::IntToPtr::DEFS,
    llvm::AddrSpaceCast::DEFS,
];

/// The words after an opcode that set a unit property, and its label.
const UNIT_FLAGS: [(&str, &str); 7] = [
    ("exact", "isExact"),
    ("disjoint", "isDisjoint"),
    ("nneg", "nonNeg"),
    ("volatile", "volatile_"),
    ("weak", "weak"),
    ("inalloca", "inalloca"),
    ("samesign", ""),
];

/// The properties that the words after an opcode stand for. An op takes those that it has.
pub type Flags = Vec<(&'static str, Attr)>;

fn member_of(families: [&[&'static OpDef]; 5], opcode: &str) -> Option<&'static OpDef> {
    families.into_iter().flatten().copied().find(|def| def.name.strip_prefix("llvm.") == Some(opcode))
}

impl<'t> Importer<'t> {
    pub fn flags(&mut self) -> Flags {
        let cx = self.cx;
        let mut flags = Flags::new();
        let mut fast = FastMath::NONE;
        let mut overflow = Overflow::NONE;
        let mut no_wrap = NoWrap::NONE;
        loop {
            match self.peek_word() {
                "nsw" => overflow |= Overflow::NSW,
                "nuw" => (overflow, no_wrap) = (overflow | Overflow::NUW, no_wrap | NoWrap::NUW),
                "nusw" => no_wrap |= NoWrap::NUSW,
                "inbounds" => no_wrap |= NoWrap::INBOUNDS,
                "atomic" => {}
                "inrange" => self.position += 5,
                word => match (
                    FAST_MATH.iter().find(|flag| flag.1 == word),
                    UNIT_FLAGS.iter().find(|flag| flag.0 == word),
                ) {
                    (Some(flag), _) => fast |= flag.0,
                    (_, Some(flag)) => flags.push((flag.1, Attr::UNIT)),
                    _ => break,
                },
            }
            self.advance();
        }
        flags.extend((!fast.is_empty()).then(|| ("fastmathFlags", fast.attr(cx))));
        flags.extend((!overflow.is_empty()).then(|| ("overflowFlags", overflow.attr(cx))));
        flags.extend((!no_wrap.is_empty()).then(|| ("noWrapFlags", no_wrap.attr(cx))));
        flags
    }

    /// `None` for a call that only holds debug info which the dialect cannot.
    pub fn instruction(&mut self) -> Result<Option<Instruction<'t>>> {
        let tail = self
            .eat_known(|word| llvm::TailCall::from_word(word).filter(|&tail| tail != llvm::TailCall::None));
        let loc = self.peek().loc;
        let opcode = self.take(Kind::Word, "an instruction")?;
        let flags = self.flags();
        let instruction = match opcode {
            "call" => self.call(tail, &flags)?,
            "br" | "switch" | "ret" | "unreachable" => Some(self.terminator(opcode)?),
            "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => Some(self.access(opcode)?),
            _ => Some(self.computation(loc, opcode, false)?),
        };
        Ok(instruction.map(|instruction| {
            flags.into_iter().fold(instruction, |built, (label, value)| built.with(label, value))
        }))
    }

    pub fn expression(&mut self, loc: Loc, opcode: &str) -> Result<Instruction<'t>> {
        let flags = self.flags();
        ensure!(self.at(b'('), loc, "the constant '{opcode}' is not supported");
        let instruction = self.parenthesized(|this| this.computation(loc, opcode, true))?;
        Ok(flags.into_iter().fold(instruction, |built, (label, value)| built.with(label, value)))
    }

    fn type_of(&self, value: ValueId) -> Type {
        self.scope.body.type_of(value)
    }

    fn values<const N: usize>(&mut self) -> Result<[ValueId; N]> {
        let mut values = [self.typed_value()?; N];
        for value in &mut values[1..] {
            *value = self.expect(b',').and_then(|()| self.typed_value())?;
        }
        Ok(values)
    }

    /// Only in an expression does the second operand have its type written.
    fn pair(&mut self, is_expression: bool) -> Result<[ValueId; 2]> {
        let lhs = self.typed_value()?;
        self.expect(b',')?;
        Ok([lhs, if is_expression { self.typed_value()? } else { self.value(self.type_of(lhs))? }])
    }

    /// Takes a comma, unless metadata follows it.
    fn has_more(&mut self) -> bool {
        self.peek_at(1).kind != Kind::Name(b'!') && self.eat(b',')
    }

    fn computation(&mut self, loc: Loc, opcode: &str, is_expression: bool) -> Result<Instruction<'t>> {
        let cx = self.cx;
        if let Some(def) = member_of(BINARY, opcode) {
            let operands = self.pair(is_expression)?;
            return Ok(Instruction::new(def, operands, self.type_of(operands[0])));
        }
        if let Some(def) = member_of(CASTS, opcode).or((opcode == "ptrtoaddr").then_some(&llvm::PTRTOINT)) {
            let input = self.typed_value()?;
            let result = self.expect_word("to").and_then(|()| self.ty())?;
            let def = match [self.type_of(input), result].map(|ty| llvm::is_pointer(cx, ty.element(cx))) {
                // Only a byte type, which is read as an integer, can be cast to and from a pointer in this way.
                [true, false] if opcode == "bitcast" => &llvm::PTRTOINT,
                [false, true] if opcode == "bitcast" => &llvm::INTTOPTR,
                _ => def,
            };
            return Ok(Instruction::new(def, [input], result));
        }
        Ok(match opcode {
            "fneg" | "freeze" => {
                let input = self.typed_value()?;
                Instruction::new(
                    if opcode == "fneg" { llvm::FNeg::def() } else { llvm::Freeze::def() },
                    [input],
                    self.type_of(input),
                )
            }
            "icmp" | "fcmp" => {
                let (def, predicate) = match opcode {
                    "icmp" => (
                        llvm::ICmp::def(),
                        self.eat_known(IntPredicate::from_word).map(|known| known.attr(cx)),
                    ),
                    _ => (
                        llvm::FCmp::def(),
                        self.eat_known(FloatPredicate::from_word).map(|known| known.attr(cx)),
                    ),
                };
                ensure!(predicate.is_some(), self, "expected a predicate");
                let operands = self.pair(is_expression)?;
                Instruction::new(def, operands, self.type_of(operands[0]).with_element(cx, Type::I1))
                    .with("predicate", predicate)
            }
            "select" => self
                .values::<3>()
                .map(|values| Instruction::new(llvm::Select::def(), values, self.type_of(values[1])))?,
            "extractelement" => {
                let values = self.values::<2>()?;
                Instruction::new(llvm::ExtractElement::def(), values, self.type_of(values[0]).element(cx))
            }
            "insertelement" => self.values::<3>().map(|values| {
                Instruction::new(llvm::InsertElement::def(), values, self.type_of(values[0]))
            })?,
            "shufflevector" => self.shuffle()?,
            "extractvalue" | "insertvalue" => self.member(opcode == "insertvalue")?,
            "getelementptr" => self.address()?,
            "va_arg" => Instruction::new(
                llvm::VaArg::def(),
                [self.typed_value()?],
                self.expect(b',').and_then(|()| self.ty())?,
            ),
            _ => bail!(loc, "the instruction '{opcode}' is not supported"),
        })
    }

    fn shuffle(&mut self) -> Result<Instruction<'t>> {
        let cx = self.cx;
        let operands = self.values::<2>()?;
        let limit = lowtide_ir::limits::VECTOR_ELEMENTS;
        let ty = self.expect(b',').and_then(|()| self.ty())?;
        let &[lanes] = ty.shape(cx) else { bail!(self, "expected a vector for the mask") };
        ensure!(lanes <= limit, self, "this mask is longer than the limit of {limit} lanes");
        let lane = |this: &mut Self| match this.peek().kind {
            Kind::Number => this.number::<i32>().map(i64::from),
            _ => this.take(Kind::Word, "a lane").map(|word| if word == "zeroinitializer" { 0 } else { -1 }),
        };
        let typed_lane = |this: &mut Self| this.ty().and_then(|_| lane(this));
        let mask = match self.peek_word() {
            "" => self.expect(b'<').and_then(|()| self.list(b'>', typed_lane))?,
            _ if self.eat_word("splat") => vec![self.parenthesized(typed_lane)?; lanes as usize],
            _ => vec![lane(self)?; lanes as usize],
        };
        let result = ty.with_element(cx, self.type_of(operands[0]).element(cx));
        Ok(Instruction::new(llvm::ShuffleVector::def(), operands, result)
            .with("mask", cx.dense_array(Type::I32, &mask)))
    }

    fn member(&mut self, inserts: bool) -> Result<Instruction<'t>> {
        let operands = if inserts { self.values::<2>()?.to_vec() } else { vec![self.typed_value()?] };
        let whole = self.type_of(operands[0]);
        let mut position = Vec::new();
        while self.has_more() {
            position.push(self.number()?);
        }
        let Some(member) = llvm::member_at(self.cx, whole, &position) else {
            bail!(self, "these indices lead to no member")
        };
        let (def, result) =
            if inserts { (llvm::InsertValue::def(), whole) } else { (llvm::ExtractValue::def(), member) };
        Ok(Instruction::new(def, operands, result)
            .with("position", self.cx.dense_array(Type::I64, &position)))
    }

    fn address(&mut self) -> Result<Instruction<'t>> {
        let cx = self.cx;
        let element = self.ty()?;
        let mut constants = Vec::new();
        let mut operands = vec![self.expect(b',').and_then(|()| self.typed_value())?];
        let mut ty = self.type_of(operands[0]);
        while self.has_more() {
            let index = self.typed_value()?;
            let value = self.scope.body.value(cx, index);
            if value.ty().is_vector(cx) {
                ty = value.ty().with_element(cx, ty.element(cx));
            }
            // The op's own indices are i32, so a wider constant stays an operand.
            let own = value
                .constant_int()
                .filter(|&index| value.ty() == Type::I32 && llvm::fits_constant_index(index));
            constants.push(own.unwrap_or(llvm::DYNAMIC_INDEX));
            operands.extend(own.is_none().then_some(index));
        }
        let instruction = Instruction::new(llvm::GetElementPtr::def(), operands, ty)
            .with("elem_type", cx.type_attr(element));
        Ok(instruction.with("rawConstantIndices", cx.dense_array(Type::I32, &constants)))
    }

    fn access(&mut self, opcode: &str) -> Result<Instruction<'t>> {
        let cx = self.cx;
        let mut instruction = match opcode {
            "alloca" => {
                let element = cx.type_attr(self.ty()?);
                let has_count = !matches!(self.peek_at(1).text, "align" | "addrspace") && self.has_more();
                let count = if has_count { self.typed_value()? } else { self.integer(self.peek().loc, 1) };
                Instruction::new(llvm::Alloca::def(), [count], llvm::pointer(cx, 0))
                    .with("elem_type", element)
            }
            "load" => {
                let ty = self.ty()?;
                Instruction::new(
                    llvm::Load::def(),
                    [self.expect(b',').and_then(|()| self.typed_value())?],
                    ty,
                )
            }
            "store" => Instruction::new(llvm::Store::def(), self.values::<2>()?, None),
            "atomicrmw" => {
                let known =
                    |word| AtomicOp::ALL.iter().find(|known| known.word().trim_start_matches('_') == word);
                let Some(operation) = self.eat_known(known) else {
                    bail!(self, "expected an atomic operation")
                };
                let operands = self.values::<2>()?;
                Instruction::new(llvm::AtomicRmw::def(), operands, self.type_of(operands[1]))
                    .with("bin_op", operation.attr(cx))
            }
            "cmpxchg" => {
                let operands = self.values::<3>()?;
                Instruction::new(
                    llvm::CmpXchg::def(),
                    operands,
                    llvm::structure(cx, &[self.type_of(operands[2]), Type::I1]),
                )
            }
            _ => Instruction::new(llvm::Fence::def(), [], None),
        };
        if self.eat_word("syncscope") {
            instruction.set("syncscope", self.parenthesized(Self::string)?);
        }
        let [first, second] =
            [(); 2].map(|()| self.eat_known(Ordering::from_word).map(|ordering| ordering.attr(cx)));
        instruction = instruction
            .with("ordering", first)
            .with("success_ordering", first)
            .with("failure_ordering", second);
        if self.eat_clause("align") {
            instruction.set("alignment", cx.int(Type::I64, self.number::<i64>()?));
        }
        if opcode == "alloca" && self.eat_clause("addrspace") {
            instruction.result = Some(llvm::pointer(cx, self.parenthesized(Self::number)?));
        }
        Ok(instruction)
    }

    fn label(&mut self) -> Result<&'t str> {
        self.expect_word("label").and_then(|()| self.take(Kind::Name(b'%'), "the name of a block"))
    }

    fn terminator(&mut self, opcode: &str) -> Result<Instruction<'t>> {
        let cx = self.cx;
        let (def, labels) = match opcode {
            "unreachable" => return Ok(Instruction::new(llvm::Unreachable::def(), [], None)),
            "ret" if self.eat_word("void") => return Ok(Instruction::new(llvm::Return::def(), [], None)),
            "ret" => (llvm::Return::def(), 0),
            "br" if self.peek_word() == "label" => {
                return Ok(Instruction {
                    successors: vec![self.label()?],
                    ..Instruction::new(llvm::Br::def(), [], None)
                });
            }
            "br" => (llvm::CondBr::def(), 2),
            _ => (llvm::Switch::def(), 1),
        };
        let mut instruction = Instruction::new(def, [self.typed_value()?], None);
        let mut cases = Vec::new();
        for _ in 0..labels {
            instruction.successors.push(self.expect(b',').and_then(|()| self.label())?);
        }
        let ty = self.type_of(instruction.operands[0]);
        if opcode == "switch" && self.eat(b'[') {
            while !self.eat(b']') {
                let value = Some(self.ty()?)
                    .filter(|&found| found == ty && ty.is_int(cx))
                    .and_then(|ty| self.literal(ty));
                cases.push(value.ok_or_else(|| self.error("expected an integer of the switch's type"))?);
                instruction.successors.push(self.expect(b',').and_then(|()| self.label())?);
            }
        }
        let values = (!cases.is_empty()).then(|| cx.dense(cx.vector_type(&[cases.len() as i64], ty), cases));
        Ok(instruction.with("case_values", values))
    }
}
