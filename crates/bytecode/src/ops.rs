//! Ops, regions and blocks.

use std::mem::{replace, take};

use lowtide_ir::def::UNREGISTERED;
use lowtide_ir::{
    Attr, BlockId, Body, Builder, ByteSlice, Context, Diagnostic, Loc, Module, OpDef, OpId, RegionId, Result,
    Traits, Type, Types, ValueId, bail, check_structure, ensure,
};
use lowtide_syntax::{Fragments, Registry};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::container::{Container, Section, since};
use crate::cursor::Cursor;
use crate::properties::{Field, layout};
use crate::tables::Tables;

/// The bits that say which parts an op has.
mod has {
    pub const ATTRIBUTES: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 16;
    pub const USE_LIST_ORDERS: u8 = 32;
    pub const PROPERTIES: u8 = 64;
}

struct Reader<'c> {
    cx: &'c Context,
    file: &'c Container<'c>,
    tables: Tables<'c>,
    /// For each op name, from its first use.
    kinds: Vec<Option<Kind>>,
    /// Those of each region that is being read, outermost first. A region declares how many it has.
    values: Vec<Number>,
    /// Where the file counts values from. It starts again in any op that happens to use none from outside.
    first_counted: usize,
    frame: Frame,
    /// How many more values and blocks the regions may declare, since each takes a byte at least.
    undeclared: u64,
}

struct Kind {
    def: &'static OpDef,
    /// In full, for an op that is not registered.
    name: Option<Attr>,
    fields: Vec<Field>,
}

/// What is known of the value with some number.
#[derive(Clone, Copy)]
enum Number {
    Unseen,
    /// It is used before it is defined, by way of this placeholder.
    Awaited(ValueId),
    Defined(ValueId),
}

/// The body of the innermost op whose definition says that it is isolated.
#[derive(Default)]
struct Frame {
    body: Body,
    /// The values before this one are in other bodies.
    first_value: usize,
    placeholders: FxHashMap<ValueId, ValueId>,
}

/// The region that is being read.
#[derive(Default)]
struct Region {
    blocks: SmallVec<[BlockId; 4]>,
    /// The places in [`Reader::values`] that it has yet to define.
    undefined: std::ops::Range<usize>,
}

/// What an op's definition and its attributes give.
struct Head {
    def: &'static OpDef,
    props: SmallVec<[Option<Attr>; 8]>,
    segments: Vec<u32>,
    attrs: Option<Attr>,
}

pub fn read(
    cx: &Context,
    registry: &Registry,
    file: &Container<'_>,
    allow_unregistered: bool,
) -> Result<Module> {
    let mut at = file.section(Section::Ops)?;
    let mut reader = Reader {
        cx,
        file,
        tables: Tables::new(cx, Fragments::new(cx, registry, allow_unregistered), file)?,
        kinds: file.op_names.iter().map(|_| None).collect(),
        values: Vec::new(),
        first_counted: 0,
        frame: Frame::default(),
        undeclared: at.rest().len() as u64,
    };
    let (region, block) = Builder::new(cx, &mut reader.frame.body).new_region(&[]);
    reader.block(&mut at, &mut Region::default(), block)?;
    at.finish("the section of ops")?;

    let module = reader.tables.fragments.op("builtin.module", Loc::UNKNOWN)?;
    let body = reader.frame.finish();
    if let Some(only) = body.block(cx, block).first().filter(|op| op.def() == module && op.next().is_none()) {
        return Ok(Module { root: only.id, body });
    }
    let mut outer = Body::default();
    let root = Builder::new(cx, &mut outer).op(module).regions(&[region]).nested(Some(Box::new(body))).emit();
    Ok(Module { body: outer, root })
}

impl Frame {
    fn finish(mut self) -> Body {
        if !self.placeholders.is_empty() {
            self.body.replace_uses(|value| *self.placeholders.get(&value).unwrap_or(&value));
        }
        self.body
    }
}

impl<'c> Reader<'c> {
    fn region(&mut self, at: &mut Cursor<'c>) -> Result<RegionId> {
        let id = self.frame.body.new_region();
        let block_count = at.count()?;
        if block_count == 0 {
            return Ok(id);
        }
        let value_count = at.count()?;
        let Some(left) = self.undeclared.checked_sub((block_count + value_count) as u64) else {
            bail!(at, "a region declares more than the file holds")
        };
        self.undeclared = left;
        let first = self.values.len();
        self.values.resize(first + value_count, Number::Unseen);
        let blocks = (0..block_count).map(|_| self.frame.body.new_block()).collect();
        let mut region = Region { blocks, undefined: first..first + value_count };
        for index in 0..block_count {
            let block = region.blocks[index];
            self.frame.body.append_block(id, block);
            self.block(at, &mut region, block)?;
        }
        ensure!(region.undefined.is_empty(), at, "a region defines fewer values than it declares");
        self.values.truncate(first);
        Ok(id)
    }

    fn block(&mut self, at: &mut Cursor<'c>, region: &mut Region, block: BlockId) -> Result<()> {
        let (op_count, has_arguments) = at.flagged()?;
        if has_arguments {
            let count = at.count()?;
            for _ in 0..count {
                let (ty, loc) = self.argument(at)?;
                let value = self.frame.body.add_argument(block, ty, loc);
                self.define(at, region, value)?;
            }
            if self.file.version >= since::USE_LIST_ORDERS && at.bool()? {
                skip_use_list_orders(at, count)?;
            }
        }
        (0..op_count).try_for_each(|_| self.op(at, region, block))
    }

    fn argument(&mut self, at: &mut Cursor<'c>) -> Result<(Type, Loc)> {
        let loc = Loc::at(at.offset());
        let is_optional = self.file.version >= since::OPTIONAL_ARGUMENT_LOCATIONS;
        let (index, has_location) = if is_optional { at.flagged()? } else { (at.number()?, true) };
        let ty = self.tables.type_at(at, index)?;
        let written = if has_location { self.tables.location(at)? } else { Attr::UNKNOWN_LOCATION };
        Ok((ty, loc.with_written(written)))
    }

    fn op(&mut self, at: &mut Cursor<'c>, region: &mut Region, block: BlockId) -> Result<()> {
        let offset = at.offset();
        let name = at.number()?;
        at.entry(&self.kinds, name, "op name")?;
        let parts = at.byte()?;
        let loc = Loc::at(offset).with_written(self.tables.location(at)?);
        let id =
            self.op_at(at, region, block, (name as usize, parts, loc)).map_err(|error| locate(error, loc))?;

        let op = self.frame.body.op(self.cx, id);
        check_structure(op)?;
        if let Some(symbol) = self.cx.keeps_names().then(|| op.symbol_name()).flatten() {
            self.cx.keep_name(loc, format_args!("@{}", &self.cx[symbol]));
        }
        for index in 0..self.frame.body.results(id).len() {
            self.define(at, region, self.frame.body.results(id)[index])?;
        }
        Ok(())
    }

    fn op_at(
        &mut self,
        at: &mut Cursor<'c>,
        region: &Region,
        block: BlockId,
        (name, parts, loc): (usize, u8, Loc),
    ) -> Result<OpId> {
        let Head { def, props, mut segments, attrs } = self.head(at, name, parts, loc)?;
        let mut results = Types::new();
        let mut operands = SmallVec::<[ValueId; 8]>::new();
        let mut successors = SmallVec::<[BlockId; 4]>::new();
        let count = |at: &mut Cursor<'c>, part: u8| if parts & part == 0 { Ok(0) } else { at.count() };
        for _ in 0..count(at, has::RESULTS)? {
            results.push(self.tables.ty(at)?);
        }
        for _ in 0..count(at, has::OPERANDS)? {
            operands.push(self.operand(at)?);
        }
        for _ in 0..count(at, has::SUCCESSORS)? {
            successors.push(*at.pick(&region.blocks, "block")?);
        }
        if parts & has::USE_LIST_ORDERS != 0 {
            skip_use_list_orders(at, results.len())?;
        }
        let mut regions = SmallVec::new();
        let mut nested = None;
        if parts & has::REGIONS != 0 {
            nested = self.regions(at, (def, loc), &mut regions)?;
        }
        def.widen_segments(&mut segments, operands.len());
        let is_complete = segments.len() == def.operands.len() || !def.is_segmented();
        ensure!(
            is_complete,
            loc,
            "'{}' op needs {} sizes in 'operandSegmentSizes'",
            def.name,
            def.operands.len()
        );
        Ok(Builder { block: Some(block), loc, ..Builder::new(self.cx, &mut self.frame.body) }
            .op(def)
            .all_operands(&operands, &segments)
            .props(&props)
            .attrs(attrs)
            .successors(&successors)
            .regions(&regions)
            .nested(nested)
            .finish(&results))
    }

    fn head(&mut self, at: &mut Cursor<'c>, name: usize, parts: u8, loc: Loc) -> Result<Head> {
        let Self { cx, file, .. } = *self;
        let written = &file.op_names[name];
        let full_name = || [written.dialect, b".", written.name].concat();
        let kind = match &mut self.kinds[name] {
            Some(kind) => kind,
            unseen => {
                self.tables.spend(written.dialect.len() + written.name.len())?;
                let def = self.tables.fragments.op(&full_name().to_str_lossy(), loc)?;
                let name = (*def == UNREGISTERED).then(|| cx.string(full_name()));
                unseen.insert(Kind { def, name, fields: layout(def, file.version) })
            }
        };
        let def = kind.def;
        let mut head =
            Head { def, props: smallvec![None; def.props.len()], segments: Vec::new(), attrs: None };
        if parts & has::ATTRIBUTES != 0 {
            head.attrs = Some(dictionary(&mut self.tables, at)?);
        }
        let blob = (parts & has::PROPERTIES != 0)
            .then(|| at.pick(&file.properties, "list of properties"))
            .transpose()?;
        if kind.name.is_some() {
            head.props[0] = kind.name;
            if let Some(mut blob) = blob.copied() {
                // Only the definition that the writer had could tell what its properties are.
                if written.was_registered {
                    return Err(self.tables.fragments.unknown_op(&full_name().to_str_lossy(), loc));
                }
                head.props[1] = Some(self.tables.attr(&mut blob)?);
            }
            return Ok(head);
        }
        match blob.copied() {
            Some(blob) if written.was_registered => {
                self.tables.properties(
                    blob,
                    (&kind.fields, file.version),
                    &mut head.props,
                    &mut head.segments,
                )?;
            }
            Some(mut blob) => {
                let dict = dictionary(&mut self.tables, &mut blob)?;
                let rest = self.tables.fragments.take_props(
                    (def, loc),
                    dict,
                    &mut head.props,
                    &mut head.segments,
                )?;
                if let Some([(label, _), ..]) = rest.as_dict(cx) {
                    bail!(loc, "'{}' op has no property '{}'", def.name, &cx[*label]);
                }
            }
            None => {}
        }
        if let Some(dict) = head.attrs {
            self.tables.spend(dict.as_dict(cx).map_or(0, <[_]>::len) / 16)?;
            head.attrs = Some(self.tables.fragments.take_props(
                (def, loc),
                dict,
                &mut head.props,
                &mut head.segments,
            )?);
        }
        Ok(head)
    }

    /// Returns the body that they are in, if the op has one of its own.
    fn regions(
        &mut self,
        at: &mut Cursor<'c>,
        (def, loc): (&OpDef, Loc),
        regions: &mut SmallVec<[RegionId; 4]>,
    ) -> Result<Option<Box<Body>>> {
        let (count, counts_anew) = at.flagged()?;
        let mut section = None;
        if counts_anew && self.file.version >= since::REGION_SECTIONS {
            let (id, contents) = at.section()?;
            ensure!(id == Section::Ops as u8, at, "expected a section of ops");
            section = Some(contents);
        }
        let first_value = self.values.len();
        let outer_first = self.first_counted;
        if counts_anew {
            self.first_counted = first_value;
        }
        let inner = || Frame { body: Body::draft(), first_value, placeholders: FxHashMap::default() };
        let outer = def.has(Traits::ISOLATED).then(|| replace(&mut self.frame, inner()));
        self.tables.enter()?;
        for _ in 0..count {
            regions.push(self.region(section.as_mut().unwrap_or(&mut *at))?);
        }
        self.tables.leave();
        for (region, &id) in def.regions.iter().zip(regions.iter()) {
            if let Some(terminator) = region.form.terminator {
                self.imply_terminator(id, terminator(), loc);
            }
        }
        section.map_or(Ok(()), |section| section.finish("a section of ops"))?;
        self.first_counted = outer_first;
        Ok(outer.map(|outer| {
            let body = take(&mut self.frame).finish().compacted();
            self.frame = outer;
            Box::new(body)
        }))
    }

    /// We end some regions that MLIR leaves open, such as that of `fir.do_concurrent.loop`.
    fn imply_terminator(&mut self, region: RegionId, terminator: &'static OpDef, loc: Loc) {
        let Some(block) = self.frame.body.region(self.cx, region).last() else { return };
        if terminator.regions.is_empty() && !block.last().is_some_and(|last| last.has(Traits::TERMINATOR)) {
            let block = Some(block.id);
            Builder { block, loc, ..Builder::new(self.cx, &mut self.frame.body) }.op(terminator).emit();
        }
    }

    #[inline]
    fn operand(&mut self, at: &mut Cursor<'c>) -> Result<ValueId> {
        let number = at.number()?;
        let known = *at.entry(&self.values[self.first_counted..], number, "value")?;
        let index = self.first_counted + number as usize;
        ensure!(index >= self.frame.first_value, at, "a value is used from outside an isolated op");
        Ok(match known {
            Number::Defined(value) | Number::Awaited(value) => value,
            Number::Unseen => {
                // The type is not stored with a use. Nothing looks at it before the value takes this one's place.
                let placeholder = self.frame.body.new_placeholder(Type::NONE);
                self.values[index] = Number::Awaited(placeholder);
                placeholder
            }
        })
    }

    #[inline]
    fn define(&mut self, at: &Cursor<'c>, region: &mut Region, value: ValueId) -> Result<()> {
        let Some(index) = region.undefined.next() else {
            bail!(at, "a region defines more values than it declares")
        };
        if let Number::Awaited(placeholder) = replace(&mut self.values[index], Number::Defined(value)) {
            self.frame.placeholders.insert(placeholder, value);
        }
        Ok(())
    }
}

fn dictionary(tables: &mut Tables<'_>, at: &mut Cursor<'_>) -> Result<Attr> {
    let attr = tables.attr(at)?;
    ensure!(attr.as_dict(tables.cx).is_some(), at, "expected a dictionary");
    Ok(attr)
}

/// We keep no lists of uses, so their order means nothing here.
fn skip_use_list_orders(at: &mut Cursor<'_>, values: usize) -> Result<()> {
    let is_indexed = values > 1;
    for _ in 0..if is_indexed { at.count()? } else { 1 } {
        if is_indexed {
            at.number()?;
        }
        let (length, _) = at.flagged()?;
        (0..length).try_for_each(|_| at.number().map(drop))?;
    }
    Ok(())
}

/// An error in an attribute or a type is placed at the first op that has it.
#[cold]
fn locate(error: Diagnostic, loc: Loc) -> Diagnostic {
    if error.loc() != Loc::UNKNOWN {
        return error;
    }
    error.notes().iter().fold(loc.error(error.message()), |placed, (at, note)| placed.note_at(*at, note))
}
