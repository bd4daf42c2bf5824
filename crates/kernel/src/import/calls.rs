//! Calls: of the module's functions, the maths library, intrinsics and inline assembly.

use lowtide_dialects::function::argument_attrs;
use lowtide_ir::number::{CastOp, IntOp, IntPredicate, Interval};
use lowtide_ir::{ByteSlice, Name, Op as InputOp, Result, Type, Types};
use lowtide_targets::intrinsic::{Argument, Intrinsic};
use lowtide_targets::llvm::{self, FastMath, Ordering};
use lowtide_targets::{legacy, nvvm, rocdl};
use smallvec::SmallVec;

use super::State;
use super::memory::Endpoint;
use crate::{Access, Callee, CalleeKind, Effect, Facts, Reach, Space, Ty, Value, Values, maths};

#[derive(Clone)]
pub struct Operand {
    pub ty: Type,
    pub lanes: Values,
    /// That of a pointer, if the call states it.
    pub alignment: Option<u64>,
}

/// A call of something that has no body.
pub struct Site<'s> {
    pub name: &'s str,
    pub operands: SmallVec<[Operand; 4]>,
    pub result: Option<Type>,
    pub flags: FastMath,
    /// The rounding that a constrained intrinsic names.
    pub rounding: Option<&'s str>,
}

fn result_of(op: InputOp<'_>) -> Option<Type> {
    op.results().types().find(|ty| ty.as_dialect(op.cx, &llvm::VOID_TYPE).is_none())
}

impl<'a> State<'a, '_> {
    fn operands(&mut self, op: InputOp<'_>, values: lowtide_ir::Values<'_>) -> SmallVec<[Operand; 4]> {
        let operand = |(position, value): (usize, lowtide_ir::Value<'_>)| {
            let alignment =
                argument_attrs(op, position).and_then(|attrs| attrs.get(op.cx, "llvm.align")?.as_int(op.cx));
            Operand { ty: value.ty(), lanes: self.get(value), alignment: alignment.map(|bytes| bytes as u64) }
        };
        values.iter().enumerate().map(operand).collect()
    }

    pub fn call(&mut self, op: llvm::Call<'a>) -> Result<Values> {
        let cx = self.cx;
        let name = op.callee().ok_or_else(|| self.refuse("it calls through a pointer"))?;
        let callee = self.importer.symbols.get(name).and_then(InputOp::to::<llvm::Func>);
        let callee = callee.ok_or_else(|| self.refuse("it calls an alias"))?;
        if callee.signature().is_variadic {
            return Err(self.refuse("it passes a variable number of arguments"));
        }
        let mut operands = self.operands(*op, op.arguments());
        if callee.body().is_empty() {
            let name = cx[name].to_str_lossy();
            return self.external(&Site {
                name: &name,
                operands,
                result: result_of(*op),
                flags: op.fastmath(),
                rounding: None,
            });
        }
        for (position, operand) in operands.iter_mut().enumerate() {
            let attrs = argument_attrs(*callee, position);
            if let Some(pointee) = attrs.and_then(|attrs| attrs.get(cx, "llvm.byval")?.as_type(cx)) {
                let space = self.space(operand.ty)?;
                let alignment = operand.alignment.unwrap_or(self.alignment_of(pointee));
                let copy = self.copy_to_stack(
                    Endpoint { address: operand.lanes[0], alignment, access: Access::new(space, 1) },
                    pointee,
                )?;
                operand.lanes[0] = self.cast_space(copy, Space::Private, space);
            }
        }
        let lanes: Values = operands.into_iter().flat_map(|operand| operand.lanes).collect();
        let results = self.inline(callee, &lanes)?;
        self.current = *op;
        Ok(results.unwrap_or_default())
    }

    pub fn call_by_name(&mut self, op: llvm::CallIntrinsic<'a>) -> Result<Values> {
        let name = self.cx[op.intrinsic()].to_str_lossy();
        let operands = self.operands(*op, op.arguments());
        self.external(&Site {
            name: &name,
            operands,
            result: result_of(*op),
            flags: op.fastmath(),
            rounding: None,
        })
    }

    pub fn assembly(&mut self, op: llvm::InlineAsm<'a>) -> Result<Values> {
        let kind = CalleeKind::Assembly { constraints: op.constraints(), is_volatile: op.has_side_effects() };
        let operands = self.operands(*op, op.arguments());
        self.opaque(kind, op.text(), &operands, result_of(*op))
    }

    /// An op that stands for a call.
    pub fn vendor_op(&mut self, op: InputOp<'a>) -> Result<Values> {
        if op.is::<rocdl::Barrier>() {
            return self.fenced_barrier();
        }
        if op.is::<nvvm::SharedDescriptor>() {
            return Ok(self.shared_descriptor(op));
        }
        let row = op.def().row::<Intrinsic>().ok_or_else(|| self.refuse("there is no code for it"))?;
        let call = row.call(op)?;
        let name = call.full_name(self.cx);
        let flags = op.prop_of::<FastMath>().unwrap_or_default();
        let mut site =
            Site { name: &name, operands: SmallVec::new(), result: call.result, flags, rounding: None };
        for (position, &argument) in call.arguments.iter().enumerate() {
            match argument {
                Argument::Word("round.", word) => site.rounding = Some(word),
                Argument::Word(..) => {}
                _ => site.operands.push(self.argument(op, position, argument)?),
            }
        }
        let lanes = self.external(&site)?;
        let (Some(returned), true) = (call.result, op.results().len() == 1) else { return Ok(lanes) };
        let wanted = op.results().at(0).ty();
        let on_result = || {
            llvm::ConstantRange::of(
                op.cx,
                lowtide_dialects::function::result_attrs(op, 0)?.get(op.cx, "llvm.range")?,
            )
        };
        if let Some(range) = op.prop_of::<legacy::AnyRange>().or_else(on_result).filter(|_| lanes.len() == 1)
        {
            let bounds = range.lower().as_int(self.cx).zip(range.upper().as_int(self.cx));
            let range = bounds.filter(|(low, end)| low < end).map(|(low, end)| Interval::new(low, end - 1));
            let value = self.b.assume(lanes[0], Facts::new(self.b.ty(lanes[0]), range, u64::MAX));
            return self.adapt(returned, wanted, &[value]);
        }
        // The op may give one field of the intrinsic's struct, or a struct of its one result.
        let fields = |ty| llvm::as_struct(op.cx, ty).map_or(&[][..], |structure| structure.fields);
        match fields(returned).iter().position(|&field| field == wanted) {
            Some(field) => Ok(lanes[self.member(returned, field)?.0..].into()),
            None if fields(wanted) == [returned] => Ok(lanes),
            None => self.adapt(returned, wanted, &lanes),
        }
    }

    fn argument(&mut self, op: InputOp<'_>, position: usize, argument: Argument<'_>) -> Result<Operand> {
        let cx = self.cx;
        let stated = argument_attrs(op, position).and_then(|attrs| attrs.get(cx, "llvm.align")?.as_int(cx));
        let (ty, lanes, alignment) = match argument {
            Argument::Value(value) | Argument::Immediate(value) => (value.ty(), self.get(value), stated),
            Argument::Aligned(value, bytes) => (value.ty(), self.get(value), Some(bytes)),
            Argument::Constant(value) => {
                let ty = value.ty(cx).unwrap_or(Type::NONE);
                (ty, self.constant(ty, value)?, None)
            }
            Argument::Blank(blank, ty) => (ty, self.blank(ty, blank)?, None),
            Argument::Cast(value, ty) => {
                let lanes = self.get(value);
                (ty, self.adapt(value.ty(), ty, &lanes)?, None)
            }
            Argument::NonZero(value) => {
                let is_set = self.int(value).compare_with(&mut self.b, IntPredicate::Ne, 0);
                (Type::I1, [is_set][..].into(), None)
            }
            Argument::Word(..) => (Type::NONE, Values::new(), None),
        };
        Ok(Operand { ty, lanes, alignment: alignment.map(|bytes| bytes.max(1) as u64) })
    }

    /// Resizes an integer, casts a pointer, or else keeps the bits.
    fn adapt(&mut self, from: Type, to: Type, lanes: &[Value]) -> Result<Values> {
        let cx = self.cx;
        let is_number = |ty: Type| ty.is_int(cx) || llvm::is_pointer(cx, ty);
        match (llvm::is_pointer(cx, from), llvm::is_pointer(cx, to)) {
            _ if from == to => Ok(lanes.into()),
            (true, true) => self.space_cast(from, to, lanes),
            _ if is_number(from) && is_number(to) => {
                self.cast_lanes(CastOp::UnsignedResize, from, to, lanes, None)
            }
            _ => self.cast_lanes(CastOp::Bitcast, from, to, lanes, None),
        }
    }

    fn fenced_barrier(&mut self) -> Result<Values> {
        let fence = |ordering| Access { ordering, reach: Reach::Block, ..Access::new(Space::Generic, 1) };
        self.b.fence(fence(Ordering::Release));
        self.opaque(CalleeKind::Intrinsic, self.cx.name("llvm.amdgcn.s.barrier"), &[], None)?;
        self.b.fence(fence(Ordering::Acquire));
        Ok(Values::new())
    }

    fn shared_descriptor(&mut self, op: InputOp<'_>) -> Values {
        let mut packed = self.b.bits(Ty::B64, nvvm::DESCRIPTOR_VERSION as u64);
        for (field, (first, width)) in op.operands().iter().zip(nvvm::DESCRIPTOR_FIELDS) {
            let bits = self.int(field).resized(&mut self.b, 64, false).limbs[0];
            let bits = self.b.int_by(IntOp::And, bits, (1 << width) - 1);
            let placed = self.b.int_by(IntOp::Shl, bits, first as u64);
            packed = self.b.int(IntOp::Or, packed, placed);
        }
        [packed][..].into()
    }

    fn external(&mut self, site: &Site<'_>) -> Result<Values> {
        let name = site.name;
        if name.starts_with("llvm.nvvm.") || name.starts_with("llvm.amdgcn.") {
            return match self.vendor_intrinsic(site)? {
                Some(lanes) => Ok(lanes),
                None => self.opaque(CalleeKind::Intrinsic, self.cx.name(name), &site.operands, site.result),
            };
        }
        if name.starts_with("llvm.") {
            return self.intrinsic(site);
        }
        let mut words = Values::new();
        for operand in &site.operands {
            let lanes = self.pack_words(operand.ty, &operand.lanes)?;
            match llvm::is_pointer(self.cx, operand.ty) {
                true => words.push(self.b.to_generic(self.space(operand.ty)?, lanes[0])),
                false => words.extend(lanes),
            }
        }
        match (maths::library(&mut self.b, name, &words), site.result) {
            (Some(words), Some(ty)) => {
                let wanted = self.words_of(ty)?;
                let fits = words
                    .iter()
                    .map(|&word| self.b.ty(word))
                    .eq(wanted.iter().map(|&bits| Ty::holding(bits)));
                if fits {
                    self.unpack_words(ty, &words)
                } else {
                    Err(self.refuse(format_args!("'{name}' has another result")))
                }
            }
            (Some(_), None) => Ok(Values::new()),
            (None, _) => self.opaque(CalleeKind::External, self.cx.name(name), &site.operands, site.result),
        }
    }

    /// A call that is left to the back end.
    pub fn opaque(
        &mut self,
        kind: CalleeKind,
        name: Name,
        operands: &[Operand],
        result: Option<Type>,
    ) -> Result<Values> {
        let mut words = Values::new();
        for operand in operands {
            words.extend(self.pack_words(operand.ty, &operand.lanes)?);
        }
        let parameters = operands.iter().map(|operand| operand.ty).collect();
        let words = self.call_words(kind, name, (parameters, result), &words)?;
        result.map_or(Ok(words.clone()), |ty| self.unpack_words(ty, &words))
    }

    pub fn call_words(
        &mut self,
        kind: CalleeKind,
        name: Name,
        signature: (Types, Option<Type>),
        words: &[Value],
    ) -> Result<Values> {
        let (parameters, result) = signature;
        let (scopes, avoids) = self.alias_scopes();
        let has_options = kind == CalleeKind::Intrinsic && self.importer.machine.has_options(&self.cx[name]);
        let options = if has_options { words } else { &[] };
        let key = Callee {
            constants: options.iter().map(|&word| self.b.constant(word)).collect(),
            kind,
            name,
            parameters,
            result,
            result_words: SmallVec::new(),
            effect: Effect::Writes,
            scopes,
            avoids,
        };
        let (number, behaviour) = match self.callee_numbers.get(&key) {
            Some(&known) => known,
            None => {
                let widths = result.map(|ty| self.words_of(ty)).transpose()?.unwrap_or_default();
                let mut callee =
                    Callee { result_words: widths.into_iter().map(Ty::holding).collect(), ..key.clone() };
                let behaviour = self
                    .importer
                    .machine
                    .behaviour(self.function.op, &callee)
                    .map_err(|why| self.refuse(why))?;
                callee.effect = behaviour.effect;
                self.function.callees.push(callee);
                *self.callee_numbers.entry(key).or_insert((self.function.callees.len() - 1, behaviour))
            }
        };
        let words: Values = words.iter().map(|&word| self.b.defined(word)).collect();
        let is_immediate = |position: usize| position < 64 && behaviour.immediates >> position & 1 != 0;
        if (0..words.len())
            .any(|position| is_immediate(position) && self.b.constant(words[position]).is_none())
        {
            return Err(self.refuse("an operand that is part of the instruction is not a constant"));
        }
        let mut results = self.b.call(number, &self.function.callees[number], &words);
        // Another lane's value is within the same bounds.
        if let ([result], [operand]) = (&mut results[..], &words[..])
            && behaviour.gives_a_lane
        {
            *result = self.b.assume(*result, self.b.facts(*operand));
        }
        if let ([result], Some(range)) = (&mut results[..], behaviour.range) {
            *result = self.b.assume(*result, Facts::new(self.b.ty(*result), Some(range), u64::MAX));
        }
        Ok(results)
    }
}
