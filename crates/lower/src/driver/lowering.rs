//! The state that a rule works with: where it emits, and what the old values have become.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use cranelift_entity::EntityRef;
use lowtide_dialects::builtin;
use lowtide_ir::{
    BlockId, Body, Builder, Diagnostic, Folded, Op, Origin, RegionId, Result, SymbolTable, Traits, Type,
    Types, Value, ValueId, Values,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::module::Requests;
use super::uses::Uses;
use super::{Conversion, Level, Outputs};
use crate::Options;
use crate::emit::{Ranges, Tally};
use crate::options::Style;

/// Writes one body. It is also a [`Builder`] for that body, whose location is that of the current op.
///
/// A [`Value`] is always of the old body, and a [`ValueId`] of the new one.
pub struct Lowering<'a> {
    builder: Builder<'a>,
    pub(super) conversion: &'a Conversion,
    pub options: &'a Options,
    /// The isolated op whose contents are being converted, which is a function or a module.
    pub owner: Op<'a>,
    /// The nearest symbol table, as it was before the conversion.
    pub symbols: Option<&'a SymbolTable<'a>>,
    pub(super) requests: &'a mut Requests,
    values: Vec<Option<ValueId>>,
    pub(super) blocks: FxHashMap<BlockId, BlockId>,
    casts: FxHashMap<(ValueId, Type), ValueId>,
    /// Old values that were used before they were converted, and what stands for them meanwhile.
    placeholders: Vec<(ValueId, ValueId)>,
    converted_types: Vec<Option<Type>>,
    pub(super) uses: Uses,
    pub(crate) ranges: Ranges,
    pub(crate) tally: Tally,
}

impl<'a> Deref for Lowering<'a> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Lowering<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl<'a> Lowering<'a> {
    /// Runs `write` on a new body that stands for the one inside `owner`.
    pub(super) fn write_body<T>(
        conversion: &Conversion,
        owner: Op<'_>,
        symbols: Option<&SymbolTable<'_>>,
        requests: &mut Requests,
        write: impl FnOnce(&mut Lowering<'_>) -> Result<T>,
    ) -> Result<(T, Body)> {
        let mut body = Body::draft();
        let mut out = Lowering {
            builder: Builder { loc: owner.loc(), ..Builder::new(owner.cx, &mut body) },
            conversion,
            options: &conversion.options,
            owner,
            symbols,
            requests,
            values: vec![None; owner.nested().map_or(0, Body::value_count)],
            blocks: FxHashMap::default(),
            casts: FxHashMap::default(),
            placeholders: Vec::new(),
            converted_types: Vec::new(),
            uses: Uses::default(),
            ranges: Ranges::default(),
            tally: Tally::default(),
        };
        let result = write(&mut out)?;
        out.replace_placeholders();
        Ok((result, body.compacted()))
    }

    /// For the rule of an isolated op such as a function: runs `write` on the body that the new op will own.
    pub fn isolated<T>(
        &mut self,
        op: Op<'_>,
        write: impl FnOnce(&mut Lowering<'_>) -> Result<T>,
    ) -> Result<(T, Body)> {
        Self::write_body(self.conversion, op, self.symbols, self.requests, write)
    }

    /// Lets `inline` use the regions of an isolated op, whose values are numbered apart from ours.
    pub fn inside_isolated<T>(&mut self, op: Op<'_>, inline: impl FnOnce(&mut Self) -> T) -> T {
        use std::mem::{replace, take};
        let values = replace(&mut self.values, vec![None; op.nested().map_or(0, Body::value_count)]);
        let outer = (values, take(&mut self.blocks), take(&mut self.placeholders), take(&mut self.uses));
        let result = inline(self);
        self.replace_placeholders();
        (self.values, self.blocks, self.placeholders, self.uses) = outer;
        result
    }

    /// Whether types are converted and llvm ops emitted. If not, this is an expansion.
    #[inline]
    pub fn emits_llvm(&self) -> bool {
        self.conversion.level == Level::Llvm
    }

    #[inline]
    pub fn is_lean(&self) -> bool {
        self.options.style == Style::Lean
    }

    #[inline]
    pub fn try_convert_type(&mut self, ty: Type) -> Option<Type> {
        match self.converted_types.get(ty.index()) {
            Some(&Some(converted)) => Some(converted),
            _ if !self.emits_llvm() => Some(ty),
            _ => self.convert_new_type(ty),
        }
    }

    fn convert_new_type(&mut self, ty: Type) -> Option<Type> {
        let converted = crate::types::convert(self.cx, self.options, ty).ok()?;
        self.converted_types.resize(self.converted_types.len().max(ty.index() + 1), None);
        self.converted_types[ty.index()] = Some(converted);
        Some(converted)
    }

    #[inline]
    pub fn convert_type(&mut self, ty: Type) -> Result<Type> {
        self.try_convert_type(ty).ok_or_else(|| self.loc.error(self.type_problem(ty)))
    }

    fn type_problem(&self, ty: Type) -> String {
        let reason = crate::types::convert(self.cx, self.options, ty).err().unwrap_or_default();
        format!("the type '{}' {reason}", ty.show(self.cx))
    }

    pub fn convert_types(&mut self, values: Values<'_>) -> Result<Types> {
        values.types().map(|ty| self.convert_type(ty)).collect()
    }

    /// What an old value has become, with its converted type.
    #[inline]
    pub fn value(&mut self, old: Value<'_>) -> ValueId {
        let ty = self.try_convert_type(old.ty()).unwrap_or(old.ty());
        self.value_as(old, ty)
    }

    pub fn values(&mut self, old: Values<'_>) -> Outputs {
        let mut new = Outputs::new();
        old.iter().for_each(|value| new.push(self.value(value)));
        new
    }

    /// Reads a value of the new body.
    pub fn new_value(&self, value: ValueId) -> Value<'_> {
        self.builder.value(value)
    }

    /// A cast is made only here, where a converted value meets a copied op or the other way round.
    #[inline]
    fn value_as(&mut self, old: Value<'_>, ty: Type) -> ValueId {
        match self.values[old.id.index()] {
            Some(new) if self.type_of(new) == ty => new,
            new => self.stand_in_for(old.id, new, ty),
        }
    }

    fn stand_in_for(&mut self, old: ValueId, new: Option<ValueId>, ty: Type) -> ValueId {
        match new {
            Some(new) => self.cast_at_definition(new, ty),
            None => {
                let placeholder = self.body.new_placeholder(ty);
                self.placeholders.push((old, placeholder));
                placeholder
            }
        }
    }

    fn cast_at_definition(&mut self, value: ValueId, ty: Type) -> ValueId {
        if let Some(&cast) = self.casts.get(&(value, ty)) {
            return cast;
        }
        let (block, before, loc) = match self.new_value(value).origin() {
            Origin::Result(op) => {
                match op.to::<builtin::Cast>().map(|cast| (cast.inputs(), cast.outputs())) {
                    Some((from, to)) if to.len() == 1 && from.types().eq([ty]) => return from.ids[0],
                    _ => (op.block().map(|block| block.id), op.next().map(|next| next.id), op.loc()),
                }
            }
            Origin::Argument(block) => (Some(block.id), block.first().map(|first| first.id), self.loc),
            Origin::Placeholder => (self.block, self.before, self.loc),
        };
        let mut builder = Builder { block, before, loc, ..Builder::new(self.cx, self.body) };
        let cast = builder.op(builtin::Cast::def()).operand(value).result(ty);
        self.casts.insert((value, ty), cast);
        cast
    }

    fn replace_placeholders(&mut self) {
        let mut replacements = FxHashMap::default();
        for (old, placeholder) in std::mem::take(&mut self.placeholders) {
            let Some(new) = self.values[old.index()] else { continue };
            let ty = self.type_of(placeholder);
            replacements.insert(
                placeholder,
                if self.type_of(new) == ty { new } else { self.cast_at_definition(new, ty) },
            );
        }
        if !replacements.is_empty() {
            self.body.replace_uses(|value| *replacements.get(&value).unwrap_or(&value));
        }
    }

    /// Says what old values have become. The driver does this for results, and a rule for the arguments of its op.
    #[inline]
    pub fn bind(&mut self, old: Values<'_>, new: &[ValueId]) {
        debug_assert_eq!(old.len(), new.len());
        old.ids.iter().zip(new).for_each(|(old, &new)| self.values[old.index()] = Some(new));
    }

    /// Converts one op at the current place.
    pub fn lower(&mut self, op: Op<'_>) -> Result<()> {
        let outer_loc = std::mem::replace(&mut self.loc, op.loc());
        let outputs = match self.conversion.rules.get(op.def()) {
            Some(apply) => match op
                .operands()
                .types()
                .chain(op.results().types())
                .find(|&ty| self.try_convert_type(ty).is_none())
            {
                Some(ty) => self.leave(op, self.type_problem(ty))?,
                None => self.fold(op).map_or_else(|| apply(op, self), Ok)?,
            },
            None if (self.conversion.must_go)(op) => return Err(self.cannot_lower(op)),
            None if op.has_regions() || op.successors().len() > 0 => self.copy(op)?,
            None => self.copy_plain(op),
        };
        self.bind(op.results(), &outputs);
        self.loc = outer_loc;
        Ok(())
    }

    fn fold(&mut self, op: Op<'_>) -> Option<Outputs> {
        if op.has(Traits::CONSTANT) {
            return None;
        }
        let value = match (op.def().fold)(op)? {
            Folded::Value(old) => self.value(op.body.value(op.cx, old)),
            Folded::Constant(value) if value.ty(op.cx) == Some(op.results().at(0).ty()) => {
                self.constant(value).ok()?
            }
            Folded::Constant(_) => return None,
        };
        Some([value][..].into())
    }

    /// The error for an op that has to be lowered and cannot be. It names the chip, if there is one.
    pub fn cannot_lower(&self, op: Op<'_>) -> Diagnostic {
        match self.options.chip {
            Some(chip) => op.error(format_args!("cannot be lowered for {}", chip.name)),
            None => op.error("cannot be lowered"),
        }
    }

    /// For a rule that cannot handle its op: copies the op if it may stay, and otherwise fails with the reason.
    pub fn leave(&mut self, op: Op<'_>, reason: impl Display) -> Result<Outputs> {
        if (self.conversion.must_go)(op) {
            return Err(op.loc().error(format_args!("{}: {reason}", self.cannot_lower(op).message())));
        }
        self.copy(op)
    }

    /// The same as [`Self::copy`] for an op without regions or successors, and much quicker.
    fn copy_plain(&mut self, op: Op<'_>) -> Outputs {
        let mut operands = Outputs::new();
        let mut types = Types::new();
        op.operands().iter().for_each(|value| operands.push(self.value_as(value, value.ty())));
        op.results().types().for_each(|ty| types.push(ty));
        let new = self.op(op.def()).all_operands(&operands, op.segments()).props(op.props());
        let copy = new.attrs(op.attr_dict()).finish(&types);
        Outputs::from_slice(self.body.results(copy))
    }

    /// Copies an op with its types unchanged, and converts what its regions hold.
    pub fn copy(&mut self, op: Op<'_>) -> Result<Outputs> {
        let operands: Outputs = op.operands().iter().map(|value| self.value_as(value, value.ty())).collect();
        let successors: SmallVec<[BlockId; 2]> = op.successors().map(|block| self.successor(block)).collect();
        let (regions, nested): (SmallVec<[RegionId; 2]>, _) = match op.nested() {
            Some(_) if self.conversion.has_work_inside(op) => {
                let (regions, body) = Self::copy_contents(self.conversion, op, self.symbols, self.requests)?;
                (regions, Some(Box::new(body)))
            }
            Some(body) => (op.regions().map(|region| region.id).collect(), Some(Box::new(body.clone()))),
            None => {
                (op.regions().map(|region| self.copy_region_of(op, region)).collect::<Result<_>>()?, None)
            }
        };
        let types: Types = op.results().types().collect();
        let new =
            self.op(op.def()).all_operands(&operands, op.segments()).props(op.props()).attrs(op.attr_dict());
        let copy = new.successors(&successors).regions(&regions).nested(nested).finish(&types);
        Ok(self.body.results(copy).into())
    }
}
