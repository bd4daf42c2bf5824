//! Ops in the generic form, and the parts that both forms share: values, dictionaries, regions and blocks.

use lowtide_ir::def::Presence;
use lowtide_ir::{Attr, Block, Op, Region, Slot, Type, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Printer;
use crate::SEGMENT_SIZES;

type Entries<'a> = SmallVec<[(&'a [u8], Attr); 8]>;

#[derive(Clone, Copy)]
pub struct RegionStyle {
    /// False if the op's own syntax has named the arguments of the entry block.
    pub arguments: bool,
    /// False to leave out terminators that say nothing. One with operands or attributes is always printed.
    pub terminators: bool,
}

impl RegionStyle {
    pub const FULL: Self = Self { arguments: true, terminators: true };
}

impl<'a> Printer<'a> {
    #[inline]
    pub fn value(&mut self, value: Value<'_>) {
        self.out.push_str(self.names.value(value));
    }

    #[inline]
    pub fn values(&mut self, values: Values<'_>) {
        self.list(values.iter(), Self::value);
    }

    /// `%name: type {attrs} loc(...)` for argument `index` of a block.
    pub fn argument(&mut self, block: Block<'_>, index: usize, attrs: Option<Attr>) {
        let argument = block.arguments().at(index);
        self.value(argument);
        self.text(": ");
        self.ty(argument.ty());
        self.optional_dict(attrs);
        self.argument_location(block.argument_locs()[index]);
    }

    /// ` {...}`, unless the dictionary is missing or empty.
    pub fn optional_dict(&mut self, dict: Option<Attr>) {
        if let Some(dict) =
            dict.filter(|dict| dict.as_dict(self.cx).is_some_and(|entries| !entries.is_empty()))
        {
            self.text(" ");
            self.attr(dict);
        }
    }

    pub fn block_name(&mut self, block: Block<'_>) {
        let number = *self.names.block(block);
        self.text("^bb");
        self.int(number);
    }

    /// `^name(%a, %b : i32, i32)`
    pub fn successor(&mut self, block: Block<'_>, operands: Values<'_>) {
        self.block_name(block);
        if !operands.is_empty() {
            self.enclosed("(", " : ", operands.iter(), Self::value);
            self.enclosed("", ")", operands.types(), Self::ty);
        }
    }

    pub(super) fn op(&mut self, op: Op<'a>) {
        // MLIR numbers the alias of an op's location ahead of those inside the op.
        if self.options.locations {
            let start = self.out.len();
            self.op_location(op.loc());
            self.out.truncate(start);
        }

        if !op.results().is_empty() {
            self.result_names(op.results());
        }
        self.op_without_results(op);
        self.op_location(op.loc());
    }

    /// An op from its name on, without its location.
    pub fn op_without_results(&mut self, op: Op<'a>) {
        let outer = (self.default_dialect, self.named_props);
        self.default_dialect = op.def().default_dialect;
        let template = *self.templates.entry(op.def()).or_insert_with(|| self.registry.template_of(op.def()));
        match template.filter(|template| !template.is_generic && !self.options.generic) {
            Some(template) => {
                let name = op.def().name;
                let has_dot = name.as_bytes().get(outer.0.len()) == Some(&b'.');
                let short = has_dot.then(|| name.strip_prefix(outer.0)?.strip_prefix('.')).flatten();
                self.text(short.filter(|short| !short.contains('.')).unwrap_or(name));
                self.named_props = template.named_props;
                self.pieces(op, &template.pieces);
            }
            None => self.generic_form(op),
        }
        (self.default_dialect, self.named_props) = outer;
    }

    fn result_names(&mut self, results: Values<'_>) {
        if results.len() == 1 {
            self.value(results.at(0));
            return self.text(" = ");
        }
        let mut start = 0;
        while let Some(first) = results.get(start) {
            let continues = |name: &str| name.contains('#') && !name.ends_with("#0");
            let rest = results.slice(start + 1..).iter();
            let count = 1 + rest.take_while(|&value| continues(self.names.value(value))).count();
            self.text(if start > 0 { ", " } else { "" });
            let name = self.names.value(first);
            self.out.push_str(name.strip_suffix("#0").unwrap_or(name));
            if count > 1 {
                write!(self, ":{count}");
            }
            start += count;
        }
        self.text(" = ");
    }

    fn generic_form(&mut self, op: Op<'a>) {
        self.string(op.name());
        self.enclosed("(", ")", op.operands().iter(), Self::value);
        if op.successors().len() > 0 {
            self.enclosed("[", "]", op.successors(), Self::block_name);
        }
        // MLIR numbers the aliases inside the regions ahead of those in the properties.
        let start = self.out.len();
        if op.regions().len() > 0 {
            self.enclosed(" (", ")", op.regions(), |p, region| p.blocks(region, RegionStyle::FULL, true));
        }
        let end = self.out.len();
        if op.is_unregistered() {
            op.props()[1].into_iter().for_each(|props| self.enclosed(" <", ">", [props], Self::attr));
        } else {
            self.generic_props(op);
        }
        if start < end && end < self.out.len() {
            let props = self.out.split_off(end);
            self.out.insert_str(start, &props);
            let inside = self.inserts.iter_mut().rev().take_while(|insert| insert.0 > start);
            inside.for_each(|insert| insert.0 += props.len());
        }
        let attrs = op.attrs().iter().map(|entry| (&*op.cx[entry.0], entry.1));
        self.entries(" {", "}", generic_entries(op, true).chain(attrs).collect());
        self.text(" : ");
        self.signature(op.operands().types(), op.results().types());
    }

    fn generic_props(&mut self, op: Op<'a>) {
        let mut entries: Entries = generic_entries(op, false).collect();
        let sizes = op.def().segments_in_22(op.segments()).unwrap_or_else(|| op.segments().into());
        if !sizes.is_empty() {
            let sizes: SmallVec<[i64; 8]> = sizes.iter().map(|&size| size.into()).collect();
            entries.push((SEGMENT_SIZES.as_bytes(), op.cx.dense_array(Type::I32, &sizes)));
        }
        self.entries(" <{", "}>", entries);
    }

    fn entries(&mut self, open: &str, close: &str, mut entries: Entries<'_>) {
        if !entries.is_empty() {
            entries.sort_by_key(|entry| entry.0);
            self.enclosed(open, close, entries, |p, (name, value)| p.entry(name, value));
        }
    }

    /// Keeps a property that a hook has printed out of the op's dictionary. One that a hole names needs no call.
    pub fn omit(&mut self, prop: impl Into<Slot>) {
        self.named_props |= 1 << prop.into().index();
    }

    /// Puts a property that a hole names in the op's dictionary after all.
    pub fn keep(&mut self, prop: impl Into<Slot>) {
        self.named_props &= !(1 << prop.into().index());
    }

    fn unnamed_props(&self, op: Op<'a>) -> impl Iterator<Item = (&'a [u8], Attr)> + use<'a> {
        let named = self.named_props;
        op.def().props.iter().zip(op.props()).enumerate().filter_map(move |(index, (def, &value))| {
            let is_shown = matches!(def.presence, Presence::Shown(_));
            let prints = named >> index & 1 == 0 && (is_shown || def.is_worth_printing(op.cx, value));
            prints.then(|| Some((def.label.as_bytes(), value.or_else(|| def.default(op.cx))?)))?
        })
    }

    pub(super) fn prop_dict(&mut self, op: Op<'a>) {
        self.entries(" <{", "}>", self.unnamed_props(op).collect());
        self.named_props = u64::MAX;
    }

    /// ` {...}` with the discardable attributes and the properties that are not printed elsewhere.
    pub fn attr_dict(&mut self, op: Op<'a>) {
        self.attr_dict_without(op, " {", &[]);
    }

    /// The same after the word `attributes`.
    pub fn keyword_attr_dict(&mut self, op: Op<'a>) {
        self.attr_dict_without(op, " attributes {", &[]);
    }

    /// The same after `opening`, without the discardable attributes that have these names.
    pub fn attr_dict_without(&mut self, op: Op<'a>, opening: &str, omitted: &[&str]) {
        if op.attr_dict().is_none() && self.unnamed_props(op).next().is_none() {
            return;
        }
        let attrs = op.attrs().iter().map(|entry| (&*op.cx[entry.0], entry.1));
        let kept = attrs.filter(|entry| !omitted.iter().any(|name| name.as_bytes() == entry.0));
        self.entries(opening, "}", self.unnamed_props(op).chain(kept).collect());
    }

    pub fn region(&mut self, region: Region<'a>, style: RegionStyle) {
        self.blocks(region, style, false);
    }

    fn blocks(&mut self, region: Region<'a>, style: RegionStyle, label_empty_entry: bool) {
        self.text("{");
        let mut predecessors = FxHashMap::<_, SmallVec<[Block<'a>; 2]>>::default();
        for block in region.blocks() {
            block
                .successors()
                .for_each(|successor| predecessors.entry(successor.id).or_default().push(block));
        }
        for block in region.blocks() {
            let has_arguments = style.arguments && !block.arguments().is_empty();
            if !block.is_entry() || has_arguments || (label_empty_entry && block.first().is_none()) {
                self.block_header(block, predecessors.get(&block.id).map_or(&[], |blocks| blocks));
            }
            let says_nothing = |op: Op<'_>| {
                op.has(lowtide_ir::Traits::TERMINATOR)
                    && op.operands().is_empty()
                    && op.attr_dict().is_none()
                    && op.children().next().is_none()
            };
            self.indented(|p| {
                if p.names.are_apart(region) {
                    return p.members(block);
                }
                for op in block.ops().filter(|&op| style.terminators || !says_nothing(op)) {
                    p.newline();
                    p.op(op);
                }
            });
        }
        self.newline();
        self.text("}");
    }

    fn block_header(&mut self, block: Block<'a>, predecessors: &[Block<'a>]) {
        self.newline();
        self.block_name(block);
        if !block.arguments().is_empty() {
            self.enclosed("(", ")", 0..block.arguments().len(), |p, index| p.argument(block, index, None));
        }
        match predecessors.len() {
            0 if block.is_entry() => self.text(":"),
            0 => self.text(":  // no predecessors"),
            1 => self.text(":  // pred: "),
            count => write!(self, ":  // {count} preds: "),
        }
        self.list(predecessors.iter().copied(), Self::block_name);
    }
}

/// The properties that the generic form shows, either the loose ones or the others.
fn generic_entries(op: Op<'_>, loose: bool) -> impl Iterator<Item = (&[u8], Attr)> {
    let props = op.def().props.iter().zip(op.props()).zip(0..);
    let chosen = props.filter(move |(_, index)| op.def().loose_props.contains(&Slot::Prop(*index)) == loose);
    chosen.filter_map(move |((def, value), _)| {
        let default = || {
            matches!(def.presence, Presence::Defaulted(_) | Presence::Shown(_)).then(|| def.default(op.cx))?
        };
        Some((def.label.as_bytes(), value.or_else(default)?))
    })
}
