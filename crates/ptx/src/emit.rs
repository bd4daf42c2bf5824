//! Reading and writing operands, and the llvm ops that instructions are made of.

use lowtide_ir::number::{IntPredicate, sign_extend};
use lowtide_ir::{BlockId, Builder, Context, Name, OpDef, Result, Type, ValueId, bail};
use lowtide_targets::llvm;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::parse::literal_bits;
use crate::syntax::{Kind, Operand, RegisterId};

/// How their names start.
const SPECIAL_REGISTERS: &str = "tid ntid lane warp nwarpid ctaid nctaid smid nsmid gridid cluster nclusterid \
    is_explicit_cluster clock globaltimer pm envreg reserved_smem total_smem aggr_smem dynamic_smem current_graph";

#[derive(Clone)]
pub enum Symbol {
    /// Its global, which is in this address space.
    Variable(Name, u32),
    /// With the types of its parameters and its result.
    Function(Vec<Type>, Option<Type>),
    /// Its address.
    Local(ValueId),
}

pub struct Emitter<'e, 'b> {
    pub cx: &'b Context,
    pub b: &'e mut Builder<'b>,
    pub registers: &'e [Type],
    pub parameters: &'e FxHashSet<RegisterId>,
    /// What each register holds now. It may be of any type, so a pointer stays one.
    pub values: Vec<Option<ValueId>>,
    /// The function's own, and then the module's.
    pub symbols: [&'e FxHashMap<String, Symbol>; 2],
    /// It is a whole function.
    pub may_return: bool,
}

impl Emitter<'_, '_> {
    /// Goes on in a new block, whose arguments are `registers`.
    pub fn start(&mut self, block: BlockId, registers: &[RegisterId]) {
        self.b.block.into_iter().for_each(|current| self.b.body.insert_block_after(current, block));
        self.b.enter(block);
        for (&register, &value) in registers.iter().zip(self.b.body.arguments(block)) {
            self.values[register] = Some(value);
        }
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find_map(|symbols| symbols.get(name))
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.b.type_of(value)
    }

    pub fn bits(&self, ty: Type) -> u32 {
        let lanes: i64 = ty.shape(self.cx).iter().product();
        ty.element(self.cx).bit_width(self.cx).unwrap_or(64) * lanes as u32
    }

    pub fn int(&mut self, ty: Type, value: i64) -> ValueId {
        let width = self.bits(ty.element(self.cx)).min(64);
        llvm::Constant::int(self.b, ty, sign_extend(value as u64, width))
    }

    pub fn float(&mut self, ty: Type, value: f64) -> ValueId {
        llvm::Constant::build(self.b, ty, self.cx.splat(ty, self.cx.float(ty.element(self.cx), value)))
    }

    pub fn unary(&mut self, def: &'static OpDef, value: ValueId, ty: Type) -> ValueId {
        self.b.op(def).operand(value).result(ty)
    }

    pub fn binary(&mut self, def: &'static OpDef, lhs: ValueId, rhs: ValueId) -> ValueId {
        let ty = self.ty(lhs);
        self.b.op(def).operands(&[lhs, rhs]).result(ty)
    }

    pub fn by(&mut self, def: &'static OpDef, lhs: ValueId, rhs: i64) -> ValueId {
        let rhs = self.int(self.ty(lhs), rhs);
        self.binary(def, lhs, rhs)
    }

    pub fn compare(&mut self, predicate: IntPredicate, lhs: ValueId, rhs: ValueId) -> ValueId {
        let ty = self.ty(lhs).with_element(self.cx, Type::I1);
        self.b
            .op(llvm::ICmp::def())
            .operands(&[lhs, rhs])
            .set(llvm::ICmp::SLOT.predicate, predicate)
            .result(ty)
    }

    pub fn compare_with(&mut self, predicate: IntPredicate, lhs: ValueId, rhs: i64) -> ValueId {
        let rhs = self.int(self.ty(lhs), rhs);
        self.compare(predicate, lhs, rhs)
    }

    pub fn select(&mut self, condition: ValueId, if_true: ValueId, if_false: ValueId) -> ValueId {
        let ty = self.ty(if_true);
        self.b.op(llvm::Select::def()).operands(&[condition, if_true, if_false]).result(ty)
    }

    pub fn call(&mut self, name: &str, arguments: &[ValueId]) {
        let name = self.cx.name(name);
        self.b
            .op(llvm::CallIntrinsic::def())
            .operands(arguments)
            .set(llvm::CallIntrinsic::SLOT.intrinsic, name)
            .emit();
    }

    pub fn apply(&mut self, name: &str, arguments: &[ValueId], result: Type) -> ValueId {
        let name = self.cx.name(name);
        self.b
            .op(llvm::CallIntrinsic::def())
            .operands(arguments)
            .set(llvm::CallIntrinsic::SLOT.intrinsic, name)
            .result(result)
    }

    pub fn field(&mut self, structure: ValueId, index: usize) -> ValueId {
        llvm::ExtractValue::build(self.b, structure, &[index as i64])
    }

    pub fn lane(&mut self, vector: ValueId, index: usize) -> ValueId {
        let element = self.ty(vector).element(self.cx);
        let index = self.int(Type::I64, index as i64);
        self.b.op(llvm::ExtractElement::def()).operands(&[vector, index]).result(element)
    }

    pub fn with_lane(&mut self, vector: ValueId, value: ValueId, index: usize) -> ValueId {
        let ty = self.ty(vector);
        let index = self.int(Type::I64, index as i64);
        self.b.op(llvm::InsertElement::def()).operands(&[vector, value, index]).result(ty)
    }

    pub fn zero(&mut self, ty: Type) -> ValueId {
        self.b.op(&llvm::ZERO).result(ty)
    }

    pub fn vector_of(&mut self, element: Type, lanes: &[ValueId]) -> ValueId {
        let empty = self.zero(self.cx.vector_type(&[lanes.len() as i64], element));
        lanes.iter().enumerate().fold(empty, |vector, (index, &lane)| self.with_lane(vector, lane, index))
    }

    /// The same bits as another type. They are cut or extended to fit.
    pub fn convert(&mut self, mut value: ValueId, to: Type, is_signed: bool) -> ValueId {
        let cx = self.cx;
        let from = self.ty(value);
        let [is_from_pointer, is_to_pointer] = [from, to].map(|ty| llvm::address_space(cx, ty).is_some());
        if from == to {
            return value;
        }
        if is_from_pointer && is_to_pointer {
            return self.unary(llvm::AddrSpaceCast::def(), value, to);
        }
        let [old, new] = [from, to].map(|ty| self.bits(ty));
        if old == new && !is_from_pointer && !is_to_pointer {
            return self.unary(&llvm::BITCAST, value, to);
        }
        if from != cx.int_type(old) {
            value = self.unary(
                if is_from_pointer { &llvm::PTRTOINT } else { &llvm::BITCAST },
                value,
                cx.int_type(old),
            );
        }
        if old != new {
            let widen = if is_signed { &llvm::SEXT } else { &llvm::ZEXT };
            value = self.unary(if new < old { &llvm::TRUNC } else { widen }, value, cx.int_type(new));
        }
        match to == cx.int_type(new) {
            true => value,
            false => self.unary(if is_to_pointer { &llvm::INTTOPTR } else { &llvm::BITCAST }, value, to),
        }
    }

    /// A register that nothing has written reads as zero.
    pub fn value_as(&mut self, register: RegisterId, ty: Type) -> ValueId {
        match self.values[register] {
            Some(value) => self.convert(value, ty, false),
            None => self.zero(ty),
        }
    }

    pub fn read(&mut self, operand: &Operand<'_>, ty: Type) -> Result<ValueId> {
        let cx = self.cx;
        Ok(match operand {
            Operand::Register(register) => self.value_as(*register, ty),
            Operand::Int(bits) if ty == Type::I1 => self.int(ty, (*bits != 0).into()),
            Operand::Int(_) | Operand::Float(..) => {
                let bits = self.int(cx.int_type(self.bits(ty)), literal_bits(operand, ty, cx) as i64);
                self.convert(bits, ty, false)
            }
            Operand::Not(inner) if ty == Type::I1 => {
                let value = self.read(inner, ty)?;
                self.by(&llvm::XOR, value, 1)
            }
            Operand::Group(parts) if parts.len() == 1 => self.read(&parts[0], ty)?,
            Operand::Group(parts)
                if !parts.is_empty() && self.bits(ty).is_multiple_of(parts.len() as u32) =>
            {
                let element = cx.int_type(self.bits(ty) / parts.len() as u32);
                let lanes = parts.iter().map(|part| self.read(part, element)).collect::<Result<Vec<_>>>()?;
                let vector = self.vector_of(element, &lanes);
                self.convert(vector, ty, false)
            }
            // An address in a word wraps round, so its base may be below zero.
            Operand::Sum(base, offset)
                if let Operand::Register(register) = **base
                    && let Some(word) =
                        self.values[register].filter(|&value| self.ty(value) == Type::I32)
                    && llvm::address_space(cx, ty).is_some() =>
            {
                let sum = self.by(&llvm::ADD, word, *offset as i64);
                self.convert(sum, ty, false)
            }
            Operand::Sum(base, offset) if llvm::address_space(cx, ty).is_some() => {
                let base = self.read(base, ty)?;
                let offset = [llvm::GepIndex::Dynamic(self.int(Type::I64, *offset as i64))];
                llvm::GetElementPtr::build(self.b, Type::I8, base, &offset, llvm::NoWrap::empty())
            }
            Operand::Sum(base, offset) if ty == cx.int_type(self.bits(ty)) => {
                let base = self.read(base, ty)?;
                self.by(&llvm::ADD, base, *offset as i64)
            }
            Operand::Name(name) => {
                let value = self.named(name)?;
                self.convert(value, ty, false)
            }
            _ => bail!(self.b.loc, "this PTX has an operand of the wrong form"),
        })
    }

    fn named(&mut self, name: &str) -> Result<ValueId> {
        let (name, space) = match self.symbol(name) {
            Some(&Symbol::Local(address)) => return Ok(address),
            Some(&Symbol::Variable(name, space)) => (name, space),
            Some(Symbol::Function(..)) => (self.cx.name(name), 0),
            None if name == "WARP_SZ" => return Ok(self.int(Type::I32, 32)),
            None => {
                let is_special =
                    |name: &&str| SPECIAL_REGISTERS.split(' ').any(|start| name.starts_with(start));
                let Some(special) = name.strip_prefix('%').filter(is_special) else {
                    bail!(self.b.loc, "'{name}' is not declared in this PTX")
                };
                let ty = if matches!(special, "clock64" | "globaltimer" | "gridid") {
                    Type::I64
                } else {
                    Type::I32
                };
                let dotted = special
                    .replacen("cluster_", "cluster.", 1)
                    .replace("lanemask_", "lanemask.")
                    .replace("r_lo", "r.lo");
                return Ok(self.apply(&format!("llvm.nvvm.read.ptx.sreg.{dotted}"), &[], ty));
            }
        };
        let ty = llvm::pointer(self.cx, space);
        Ok(self.b.op(llvm::AddressOf::def()).set(llvm::AddressOf::SLOT.symbol, name).result(ty))
    }

    /// A register that is wider than `kind` gets the value extended, with its sign if it has one.
    pub fn write_as(&mut self, operand: &Operand<'_>, mut value: ValueId, kind: Kind) -> Result<()> {
        if let &Operand::Register(register) = operand
            && kind.is_signed
        {
            value = self.convert(value, self.registers[register], true);
        }
        self.write(operand, value)
    }

    pub fn write(&mut self, operand: &Operand<'_>, value: ValueId) -> Result<()> {
        let bits = self.bits(self.ty(value));
        match operand {
            Operand::Register(register) => self.values[*register] = Some(value),
            Operand::Name("_") => {}
            Operand::Group(parts) if parts.len() == 1 => self.write(&parts[0], value)?,
            Operand::Group(parts) if !parts.is_empty() && bits.is_multiple_of(parts.len() as u32) => {
                let ty =
                    self.cx.vector_type(&[parts.len() as i64], self.cx.int_type(bits / parts.len() as u32));
                let vector = self.convert(value, ty, false);
                for (index, part) in parts.iter().enumerate() {
                    let lane = self.lane(vector, index);
                    self.write(part, lane)?;
                }
            }
            Operand::Name(name) => bail!(self.b.loc, "'{name}' is no register of this PTX"),
            _ => bail!(self.b.loc, "this PTX writes to something that is no register"),
        }
        Ok(())
    }
}
