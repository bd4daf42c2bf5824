//! Calls: of functions, and of all that is outside the module and has a meaning by its name.

use lowtide_ir::{ByteSlice, Diagnostic, Op, Result, Type, Value, Values};
use lowtide_targets::intrinsic::{self, Argument, Intrinsic};
use lowtide_targets::llvm;

use super::{Rule, promises};
use crate::decode::Decoder;
use crate::program::{End, Register, Registers};

pub static RULES: &[Rule] = rules![
    llvm::Call => call,
    llvm::CallIntrinsic => |d, op| by_name(d, &op.cx[op.intrinsic()].to_str_lossy(), op.arguments()),
    llvm::InlineAsm => assembly,
];

pub struct Operand {
    pub ty: Type,
    pub registers: Registers,
}

pub struct Call {
    /// Without its overloaded types.
    pub name: String,
    /// The end of the name, if its row ends in `*`.
    pub variant: String,
    pub arguments: Vec<Operand>,
    /// `Type::NONE` if there is none.
    pub result: Type,
}

impl Call {
    pub fn unmodelled(&self, d: &Decoder<'_, '_, '_>) -> Diagnostic {
        unknown(d, &self.name)
    }

    pub fn argument(&self, d: &Decoder<'_, '_, '_>, index: usize) -> Result<&Operand> {
        self.arguments
            .get(index)
            .filter(|operand| !operand.registers.is_empty())
            .ok_or_else(|| self.unmodelled(d))
    }

    /// The arguments from `first` on, each of which is a scalar.
    pub fn scalars_from<const N: usize>(
        &self,
        d: &Decoder<'_, '_, '_>,
        first: usize,
    ) -> Result<[Register; N]> {
        let scalars =
            self.arguments.iter().skip(first).take(N).filter(|operand| operand.registers.len() == 1);
        let scalars: Registers = scalars.map(|operand| operand.registers[0]).collect();
        scalars[..].try_into().map_err(|_| self.unmodelled(d))
    }

    pub fn scalars<const N: usize>(&self, d: &Decoder<'_, '_, '_>) -> Result<[Register; N]> {
        self.scalars_from(d, 0)
    }

    /// The same for constants.
    pub fn immediates<const N: usize>(&self, d: &Decoder<'_, '_, '_>, first: usize) -> Result<[u64; N]> {
        let known: Vec<_> =
            self.scalars_from::<N>(d, first)?.into_iter().filter_map(|scalar| d.known(scalar)).collect();
        known.try_into().map_err(|_| self.unmodelled(d))
    }

    /// Applies `each` to the first arguments, lane by lane. A scalar among vectors goes with every lane.
    pub fn lanewise<'d, 'a, 'm, const N: usize>(
        &self,
        d: &mut Decoder<'d, 'a, 'm>,
        mut each: impl FnMut(&mut Decoder<'d, 'a, 'm>, [Register; N]) -> Register,
    ) -> Result<Registers> {
        for index in 0..N {
            d.narrow_bits(self.argument(d, index)?.ty)?;
        }
        let element = self.arguments[0].ty.element(d.cx);
        if element == self.result.element(d.cx) {
            let each =
                if N == 3 && (self.name.contains("fma") || self.name.contains("fmuladd")) { 2 } else { 1 };
            d.count_arithmetic(each * self.arguments[0].registers.len(), element.is_float(d.cx));
        }
        let lane = |lane| {
            std::array::from_fn(|index| (&self.arguments[index].registers, lane))
                .map(|(all, lane): (&Registers, usize)| all[lane % all.len()])
        };
        Ok((0..self.arguments[0].registers.len()).map(|number| each(d, lane(number))).collect())
    }
}

fn unknown(d: &Decoder<'_, '_, '_>, name: &str) -> Diagnostic {
    match d.op.def().row::<Intrinsic>() {
        Some(_) => d.unmodelled(""),
        None => d.unmodelled(format_args!(" of '{name}'")),
    }
}

fn operand(d: &Decoder<'_, '_, '_>, value: Value<'_>) -> Operand {
    Operand { ty: value.ty(), registers: d.registers(value).into() }
}

fn call<'a>(d: &mut Decoder<'_, 'a, '_>, op: llvm::Call<'a>) -> Result<Registers> {
    let is_defined =
        |name| d.loader.symbol(d.module, name).is_some_and(|callee| callee.children().next().is_some());
    let (callee, arguments) = match op.callee() {
        Some(name) if !is_defined(name) => return by_name(d, &op.cx[name].to_str_lossy(), op.arguments()),
        Some(name) => (d.address_of(name).map(|address| d.constant(address))?, op.arguments()),
        None => {
            d.cut();
            (d.scalar(op.arguments().at(0)), op.arguments().slice(1..))
        }
    };
    let results = op.result().map_or(Ok(Registers::new()), |result| d.fresh_for(result.ty()))?;
    let arguments = d.all(arguments);
    d.end(End::Call { callee, arguments, results: results.clone() });
    Ok(results)
}

/// Each statement is a call of its first word. Those that have a meaning give no result.
fn assembly<'a>(d: &mut Decoder<'_, 'a, '_>, op: llvm::InlineAsm<'a>) -> Result<Registers> {
    if d.loader.settings.chip.vendor == lowtide_targets::chips::Vendor::Amd {
        return super::amd::assembly::decode(d, op);
    }
    let text = op.cx[op.text()].to_str_lossy();
    for statement in text.split(['\n', ';']) {
        let mut words = statement.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let Some(name) = words.next() else { continue };
        let argument = |word: &str| match word.strip_prefix('$') {
            Some(number) => op.arguments().get(number.parse().ok()?).map(|value| operand(d, value)),
            None => Some(Operand { ty: Type::I32, registers: [d.constant(word.parse().ok()?)][..].into() }),
        };
        let arguments = words.map_while(argument).collect();
        let (meaning, _) = super::external(&format!("asm {name}")).ok_or_else(|| unknown(d, name))?;
        meaning(d, &Call { name: name.into(), variant: String::new(), arguments, result: Type::NONE })?;
    }
    Ok(Registers::new())
}

fn by_name(d: &mut Decoder<'_, '_, '_>, name: &str, arguments: Values<'_>) -> Result<Registers> {
    let arguments = arguments.iter().map(|value| operand(d, value)).collect();
    let result = d.op.results().get(0);
    apply(d, name, arguments, result.map_or(Type::NONE, Value::ty))
}

fn apply(
    d: &mut Decoder<'_, '_, '_>,
    name: &str,
    arguments: Vec<Operand>,
    result: Type,
) -> Result<Registers> {
    let without_overload = |name: &&str| {
        name.rsplit_once('.')
            .filter(|(_, ty)| intrinsic::concrete(d.cx, ty).is_some())
            .map(|(rest, _)| rest.len())
    };
    let shorter = std::iter::successors(Some(name), |name| Some(&name[..without_overload(name)?]));
    // A row for the name without its overloads is better than one with a star.
    let found = shorter
        .filter_map(|name| Some((name, super::external(name)?)))
        .min_by_key(|(_, found)| !found.1.is_empty());
    let (name, (meaning, variant)) = found.ok_or_else(|| unknown(d, name))?;
    let call = Call { name: name.into(), variant: variant.into(), arguments, result };
    let mut registers = meaning(d, &call)?;
    match result {
        Type::NONE => registers.clear(),
        _ if registers.len() != d.count(result)? => return Err(call.unmodelled(d)),
        _ => promises::check_result_range(d, &registers, result),
    }
    Ok(registers)
}

pub fn of_row<'a>(d: &mut Decoder<'_, 'a, '_>, op: Op<'a>, row: &Intrinsic) -> Result<Registers> {
    let cx = op.cx;
    let call = row.call(op)?;
    let arguments = call.arguments.iter().map(|&argument| prepare(d, argument)).collect::<Result<_>>()?;
    let returned = call.result.unwrap_or(Type::NONE);
    let mut registers = apply(d, &call.name, arguments, returned)?;
    let [result] = op.results().ids else {
        registers.truncate(if op.results().is_empty() { 0 } else { usize::MAX });
        return Ok(registers);
    };
    let wanted = op.body.type_of(*result);
    let fields = llvm::as_struct(cx, returned).map_or(&[][..], |found| found.fields);
    if let Some(field) = fields.iter().position(|&field| field == wanted) {
        return Ok(registers[d.member_range(returned, &[field as i64])?].into());
    }
    let from = d.widths(returned)?;
    let to = d.widths(wanted)?;
    Ok(d.repack(&registers, &from, to))
}

fn prepare(d: &mut Decoder<'_, '_, '_>, argument: Argument<'_>) -> Result<Operand> {
    Ok(match argument {
        Argument::Value(value) | Argument::Immediate(value) | Argument::Aligned(value, _) => {
            operand(d, value)
        }
        Argument::Constant(value) => {
            let ty = value.ty(d.cx).unwrap_or(Type::I64);
            Operand { ty, registers: d.constant_registers(ty, value)? }
        }
        Argument::Blank(_, ty) => Operand { ty, registers: d.assemble(&[], 64, ty)? },
        Argument::Cast(value, ty) => {
            let from = d.widths(value.ty())?;
            let to = d.widths(ty)?;
            Operand { ty, registers: d.repack(&operand(d, value).registers, &from, to) }
        }
        Argument::NonZero(value) => Operand {
            ty: Type::I1,
            registers: [d.map([d.scalar(value)], |[bits]| (bits != 0).into())][..].into(),
        },
        Argument::Word(..) => Operand { ty: Type::NONE, registers: Registers::new() },
    })
}
