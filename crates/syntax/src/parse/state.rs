//! The parts of an op that have been read so far, and the inference of the types that were not written.

use std::fmt::Display;

use lowtide_ir::def::{Arity, Constraint, Form, Later, Layout, Prop, PropType, UNREGISTERED, ValueDef};
use lowtide_ir::{
    Attr, BlockId, Body, Context, Diagnostic, Loc, NamedAttr, OpDef, RegionId, Result, Slot, Type, ValueId,
    bail, ensure,
};

use super::Use;

/// Parts may be given in any order. Buffers are kept from one op to the next.
pub struct OpState<'c> {
    cx: &'c Context,
    pub def: &'static OpDef,
    pub loc: Loc,
    pub successors: Vec<BlockId>,
    pub attrs: Vec<NamedAttr>,
    pub(super) props: Vec<Option<Attr>>,
    pub(super) regions: Vec<RegionId>,
    pub(super) nested: Option<Box<Body>>,
    pub(super) segments: Vec<u32>,
    /// Given for all groups at once, or else filled from `groups` at the end.
    pub(super) operands: Vec<Use<'c>>,
    pub(super) operand_types: Vec<Type>,
    pub(super) result_types: Vec<Type>,
    /// What `operands` name, once the op is complete.
    pub(super) resolved: Vec<ValueId>,
    /// Constants that were written as properties, with the positions of the operands that they stand for.
    pub(super) immediates: Vec<(u8, Attr)>,
    /// Bit `n` is set if the template names property `n`.
    pub(super) named_props: u64,
    /// Whether the op has `%name =` ahead of it.
    pub(super) names_results: bool,
    /// The operand groups, then the result groups.
    groups: Vec<Group<'c>>,
}

#[derive(Default)]
struct Group<'c> {
    uses: Vec<Use<'c>>,
    types: Vec<Type>,
}

impl<'c> OpState<'c> {
    pub(super) fn new(cx: &'c Context) -> Self {
        Self {
            cx,
            def: &UNREGISTERED,
            loc: Loc::UNKNOWN,
            successors: Vec::new(),
            attrs: Vec::new(),
            props: Vec::new(),
            regions: Vec::new(),
            nested: None,
            segments: Vec::new(),
            operands: Vec::new(),
            operand_types: Vec::new(),
            result_types: Vec::new(),
            resolved: Vec::new(),
            immediates: Vec::new(),
            named_props: 0,
            names_results: false,
            groups: Vec::new(),
        }
    }

    pub(super) fn reset(&mut self, def: &'static OpDef, loc: Loc) {
        (self.def, self.loc) = (def, loc);
        self.successors.clear();
        self.attrs.clear();
        self.props.clear();
        self.props.extend(def.props.iter().map(|_| None));
        self.immediates.clear();
        self.regions.clear();
        self.segments.clear();
        self.operands.clear();
        self.operand_types.clear();
        self.result_types.clear();
        let groups = def.operands.len() + def.results.len();
        if self.groups.len() < groups {
            self.groups.resize_with(groups, Group::default);
        }
        for group in &mut self.groups[..groups] {
            group.uses.clear();
            group.types.clear();
        }
    }

    /// An error at the op's name.
    pub fn error(&self, message: impl Display) -> Diagnostic {
        self.loc.error(format_args!("'{}' op {message}", self.def.name))
    }

    #[inline]
    fn position(&self, slot: Slot) -> usize {
        slot.index() + if matches!(slot, Slot::Result(_)) { self.def.operands.len() } else { 0 }
    }

    #[inline]
    pub(super) fn group_def(&self, slot: Slot) -> &'static ValueDef {
        &(if matches!(slot, Slot::Result(_)) { self.def.results } else { self.def.operands })[slot.index()]
    }

    pub fn operands(&self, group: Slot) -> &[Use<'c>] {
        &self.groups[self.position(group)].uses
    }

    #[inline]
    pub fn operands_mut(&mut self, group: Slot) -> &mut Vec<Use<'c>> {
        let position = self.position(group);
        &mut self.groups[position].uses
    }

    pub fn add_operands(&mut self, group: Slot, operands: &[Use<'c>]) {
        self.operands_mut(group).extend(operands);
    }

    /// Whether a property has been written in place of this operand.
    pub fn is_immediate(&self, operand: Slot) -> bool {
        self.immediates.iter().any(|&(position, _)| usize::from(position) == operand.index())
    }

    /// The types that have been given for an operand or result group.
    #[inline]
    pub fn types(&self, group: Slot) -> &[Type] {
        &self.groups[self.position(group)].types
    }

    #[inline]
    pub fn add_types(&mut self, group: Slot, types: &[Type]) {
        let position = self.position(group);
        types.iter().for_each(|&ty| self.groups[position].types.push(ty));
    }

    /// Gives the types of all the operands, whatever their groups.
    pub fn set_operand_types(&mut self, types: &[Type]) {
        types.clone_into(&mut self.operand_types);
    }

    /// Gives the types of all the results, whatever their groups.
    pub fn set_result_types(&mut self, types: &[Type]) {
        types.clone_into(&mut self.result_types);
    }

    /// The regions that have been read, for an op that writes them in another order than it holds them.
    pub fn regions_mut(&mut self) -> &mut [RegionId] {
        &mut self.regions
    }

    pub fn prop(&self, prop: impl Into<Slot>) -> Option<Attr> {
        self.props[prop.into().index()]
    }

    pub fn set<K: PropType>(&mut self, prop: Prop<K>, value: K::Value<'_>) {
        self.set_attr(prop, K::write(self.cx, value));
    }

    pub fn set_attr(&mut self, prop: impl Into<Slot>, attr: Option<Attr>) {
        self.props[prop.into().index()] = attr;
    }

    /// Sets the property with this label, or else a discardable attribute.
    pub fn set_labelled(&mut self, label: &str, attr: Attr) {
        match self.def.prop_index(label) {
            Some(index) => self.set_prop(index, attr),
            None => self.attrs.push((self.cx.name(label), attr)),
        }
    }

    /// Releases differ in whether a flag is a unit attribute or a boolean, so each is taken for the other.
    pub(super) fn set_prop(&mut self, index: usize, value: Attr) {
        let kind = self.def.props[index].kind;
        self.props[index] = match value.as_bool() {
            Some(is_set) if matches!(kind.form, Form::Unit) => is_set.then_some(Attr::UNIT),
            None if value == Attr::UNIT
                && !(kind.accepts)(self.cx, value)
                && (kind.accepts)(self.cx, Attr::TRUE) =>
            {
                Some(Attr::TRUE)
            }
            _ => Some(value),
        };
    }

    /// Brings a custom form to what the generic form gives directly: flat lists, with every type known.
    pub(super) fn flatten(&mut self) -> Result<()> {
        if !(self.operands.is_empty() && self.operand_types.is_empty() && self.result_types.is_empty()) {
            self.spread_flat_lists()?;
        }
        let def = self.def;
        for (index, group) in def.operands.iter().enumerate() {
            self.infer_if_needed(Slot::Operand(index as u8), group)?;
        }
        for (index, group) in def.results.iter().enumerate() {
            self.infer_if_needed(Slot::Result(index as u8), group)?;
        }
        self.segments.clear();
        let (operands, results) = self.groups.split_at(def.operands.len());
        for (group, def) in operands.iter().zip(def.operands) {
            let uses = group.uses.len();
            let types = group.types.len();
            ensure!(
                uses == types,
                self,
                "has {uses} operands for '{}', and {types} types for them",
                def.name
            );
            // Groups are so short that this is quicker than copying them whole.
            for (&used, &ty) in group.uses.iter().zip(&group.types) {
                self.operands.push(used);
                self.operand_types.push(ty);
            }
            self.segments.push(uses as u32);
        }
        for group in &results[..def.results.len()] {
            group.types.iter().for_each(|&ty| self.result_types.push(ty));
        }
        Ok(())
    }

    fn spread_flat_lists(&mut self) -> Result<()> {
        let def = self.def;
        let operand_groups = self.def.operands.len();
        if !self.operands.is_empty() {
            let sizes = self.sizes("operands", def.operand_layout, operand_groups, self.operands.len())?;
            let mut uses = self.operands.drain(..);
            self.groups
                .iter_mut()
                .zip(sizes)
                .for_each(|(group, size)| group.uses.extend(uses.by_ref().take(size)));
        }
        if !self.operand_types.is_empty() {
            let uses: usize = self.groups[..operand_groups].iter().map(|group| group.uses.len()).sum();
            let found = self.operand_types.len();
            ensure!(uses == found, self, "has {uses} operands, and {found} types for them");
            let mut types = self.operand_types.drain(..);
            for group in &mut self.groups[..operand_groups] {
                group.types.clear();
                group.types.extend(types.by_ref().take(group.uses.len()));
            }
        }
        if !self.result_types.is_empty() {
            let sizes =
                self.sizes("results", def.result_layout, def.results.len(), self.result_types.len())?;
            let mut types = self.result_types.drain(..);
            for (group, size) in self.groups[operand_groups..].iter_mut().zip(sizes) {
                group.types.extend(types.by_ref().take(size));
            }
        }
        Ok(())
    }

    fn sizes(
        &self,
        what: &str,
        layout: Layout,
        groups: usize,
        total: usize,
    ) -> Result<impl Iterator<Item = usize> + use<>> {
        let (variable, size) = match layout {
            Layout::Fixed if total == groups => (0..0, 1),
            Layout::Variable(group) if total + 1 >= groups => {
                (group.into()..usize::from(group) + 1, total + 1 - groups)
            }
            Layout::Paired if total + 2 >= groups && (total + groups).is_multiple_of(2) => {
                (groups - 2..groups, (total + 2 - groups) / 2)
            }
            _ => bail!(self, "cannot have {total} {what}"),
        };
        Ok((0..groups).map(move |group| if variable.contains(&group) { size } else { 1 }))
    }

    fn repeat_type(&mut self, position: usize, count: usize, ty: Type) -> Result<()> {
        self.groups[position].types.resize(count, ty);
        Ok(())
    }

    /// The usual cases are settled here: the type was written, or one value has the type of another.
    #[inline(always)]
    fn infer_if_needed(&mut self, slot: Slot, def: &ValueDef) -> Result<()> {
        let position = self.position(slot);
        let Group { uses, types } = &self.groups[position];
        if !types.is_empty() {
            return Ok(());
        }
        let is_one = if matches!(slot, Slot::Operand(_)) { uses.len() == 1 } else { def.arity == Arity::One };
        let known = match def.constraint {
            Constraint::Exactly(ty) => Some(ty),
            Constraint::SameAs(source @ (Slot::Operand(_) | Slot::Result(_))) => {
                self.types(source).first().copied()
            }
            _ => None,
        };
        match known.filter(|_| is_one) {
            Some(ty) => self.groups[position].types.push(ty),
            None => self.infer(slot, 0)?,
        }
        Ok(())
    }

    fn infer(&mut self, slot: Slot, depth: u8) -> Result<()> {
        let cx = self.cx;
        let def = self.group_def(slot);
        let position = self.position(slot);
        let is_operand = matches!(slot, Slot::Operand(_));
        let is_named =
            || self.names_results && self.def.later.iter().any(|later| matches!(later, Later::NamedResult));
        let mut count = if is_operand {
            self.groups[position].uses.len()
        } else {
            (def.arity == Arity::One || is_named()).into()
        };
        if !self.groups[position].types.is_empty() || (is_operand && count == 0) {
            return Ok(());
        }
        let (source, derive): (_, fn(&Context, Type) -> Option<Type>) = match def.constraint {
            Constraint::SameAs(source) if depth < 8 => (source, |_, ty| Some(ty)),
            Constraint::Derived(source, derive) if depth < 8 => (source, derive),
            Constraint::Exactly(ty) => return self.repeat_type(position, count, ty),
            Constraint::Built(build) => return self.repeat_type(position, count, build(cx)),
            _ if count == 0 => return Ok(()),
            _ => bail!(self, "needs a type for '{}'", def.name),
        };
        if !matches!(source, Slot::Prop(_)) {
            self.infer(source, depth + 1)?;
            if !is_operand && def.arity != Arity::One && def.arity == self.group_def(source).arity {
                count = self.types(source).len();
            }
        }
        for index in 0..count {
            let from = match source {
                Slot::Prop(_) => self.prop(source).and_then(|attr| attr.ty(cx).or(attr.as_type(cx))),
                _ => self.types(source).get(index).or(self.types(source).first()).copied(),
            };
            let Some(from) = from else { bail!(self, "needs a type for '{}'", def.name) };
            let Some(ty) = derive(cx, from) else {
                bail!(self, "has no type for '{}' that suits '{}'", def.name, from.show(cx));
            };
            self.groups[position].types.push(ty);
        }
        Ok(())
    }
}
