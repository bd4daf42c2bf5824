//! The tables of attributes and types. An entry is decoded when it is first used, and held to the limits of an alias.

use lowtide_ir::{Attr, ByteSlice, Context, Loc, Name, Result, Type, bail, ensure, limits};
use lowtide_syntax::{Fragments, Parser};
use rustc_hash::FxHashMap;

use crate::container::{Container, Section};
use crate::cursor::Cursor;
use crate::resources;

pub struct Tables<'c> {
    pub cx: &'c Context,
    pub fragments: Fragments<'c>,
    pub resources: Vec<Name>,
    /// The alias scope domains that have been read, by their descriptions.
    pub domains: FxHashMap<Option<Name>, Attr>,
    file: &'c Container<'c>,
    names: Vec<Option<Name>>,
    attrs: Vec<Entry<'c, Attr>>,
    types: Vec<Entry<'c, Type>>,
    /// The regions and entries that are being read.
    depth: u32,
    /// That of the entry which is being decoded, so far.
    cost: Cost,
    /// The steps left for work that an entry can ask for again and again at the price of a byte.
    spare_steps: usize,
}

#[derive(Clone, Copy)]
struct Entry<'c, T> {
    bytes: Cursor<'c>,
    encoding: Encoding,
    state: State<T>,
}

#[derive(Clone, Copy)]
enum Encoding {
    Text,
    Builtin,
    Llvm,
    /// That of the dialect with this index.
    Other(u32),
}

#[derive(Clone, Copy)]
enum State<T> {
    Unread,
    Reading,
    Read(T, Cost),
}

/// How deeply an entry is nested, and how long it is with those inside it spelt out.
#[derive(Clone, Copy, Default)]
struct Cost {
    depth: u32,
    bytes: usize,
}

/// What differs between attributes and types.
trait Item: Copy {
    const WHAT: &str;
    fn table<'t, 'c>(tables: &'t mut Tables<'c>) -> &'t mut [Entry<'c, Self>];
    fn decode<'c>(tables: &mut Tables<'c>, at: &mut Cursor<'c>, encoding: Encoding) -> Result<Self>;
    /// Whether it is printed by a name, and so never spelt out twice.
    fn has_alias(self, cx: &Context) -> bool;
}

impl Item for Attr {
    const WHAT: &str = "attribute";

    fn table<'t, 'c>(tables: &'t mut Tables<'c>) -> &'t mut [Entry<'c, Self>] {
        &mut tables.attrs
    }

    fn decode<'c>(tables: &mut Tables<'c>, at: &mut Cursor<'c>, encoding: Encoding) -> Result<Self> {
        match encoding {
            Encoding::Text => tables.text(at, Parser::attr).map(|attr| tables.rejoin_domain(attr)),
            Encoding::Builtin => tables.builtin_attr(at),
            Encoding::Llvm => tables.llvm_attr(at),
            Encoding::Other(dialect) => Err(tables.unknown_encoding(dialect)),
        }
    }

    fn has_alias(self, cx: &Context) -> bool {
        lowtide_syntax::alias_stem(cx, self).is_some()
    }
}

impl Item for Type {
    const WHAT: &str = "type";

    fn table<'t, 'c>(tables: &'t mut Tables<'c>) -> &'t mut [Entry<'c, Self>] {
        &mut tables.types
    }

    fn decode<'c>(tables: &mut Tables<'c>, at: &mut Cursor<'c>, encoding: Encoding) -> Result<Self> {
        match encoding {
            Encoding::Text => tables.text(at, Parser::ty),
            Encoding::Builtin => tables.builtin_type(at),
            Encoding::Llvm => bail!(at, "the llvm dialect encodes no types"),
            Encoding::Other(dialect) => Err(tables.unknown_encoding(dialect)),
        }
    }

    fn has_alias(self, _: &Context) -> bool {
        false
    }
}

impl<'c> Tables<'c> {
    pub fn new(cx: &'c Context, fragments: Fragments<'c>, file: &'c Container<'c>) -> Result<Self> {
        let mut sizes = file.section(Section::EntrySizes)?;
        let mut bytes = file.section(Section::Entries)?;
        let attr_count = sizes.count()?;
        let type_count = sizes.count()?;
        let mut tables = Self {
            cx,
            fragments,
            resources: Vec::new(),
            domains: FxHashMap::default(),
            file,
            names: vec![None; file.strings.len()],
            attrs: entries(file, attr_count, &mut sizes, &mut bytes)?,
            types: entries(file, type_count, &mut sizes, &mut bytes)?,
            depth: 0,
            cost: Cost::default(),
            spare_steps: 16 * (file.length + limits::ALIAS_EXPANSION),
        };
        sizes.finish("the table of attributes and types")?;
        tables.resources = resources::read(cx, file, &mut |at| tables.string(at))?;
        Ok(tables)
    }

    /// An index, and the string that it names.
    pub fn string(&mut self, at: &mut Cursor<'_>) -> Result<Name> {
        let index = at.number()?;
        let string = at.entry(&self.file.strings, index, "string")?;
        self.cost.bytes += string.len();
        Ok(*self.names[index as usize].get_or_insert_with(|| self.cx.name(string)))
    }

    #[inline]
    pub fn attr(&mut self, at: &mut Cursor<'_>) -> Result<Attr> {
        let index = at.number()?;
        self.item(at, index)
    }

    #[inline]
    pub fn optional_attr(&mut self, at: &mut Cursor<'_>) -> Result<Option<Attr>> {
        at.optional()?.map(|index| self.item(at, index)).transpose()
    }

    #[inline]
    pub fn location(&mut self, at: &mut Cursor<'_>) -> Result<Attr> {
        let attr = self.attr(at)?;
        ensure!(attr.as_location(self.cx).is_some(), at, "expected a location");
        Ok(attr)
    }

    #[inline]
    pub fn ty(&mut self, at: &mut Cursor<'_>) -> Result<Type> {
        let index = at.number()?;
        self.item(at, index)
    }

    #[inline]
    pub fn type_at(&mut self, at: &Cursor<'_>, index: u64) -> Result<Type> {
        self.item(at, index)
    }

    /// The bytes of an attribute of the llvm dialect, for one that is only ever a part of another.
    pub fn llvm_entry(&mut self, at: &Cursor<'_>, index: u64) -> Result<Cursor<'c>> {
        let entry = *at.entry(&self.attrs, index, "attribute")?;
        ensure!(matches!(entry.encoding, Encoding::Llvm), at, "expected an attribute of the llvm dialect");
        self.cost.bytes += entry.bytes.rest().len();
        self.spend(entry.bytes.rest().len()).map(|()| entry.bytes)
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        ensure!(
            steps <= self.spare_steps,
            Loc::UNKNOWN,
            "the attributes expand past the limit for this file's size"
        );
        self.spare_steps -= steps;
        Ok(())
    }

    /// Goes one level deeper, until [`Self::leave`].
    pub fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        check_depth(self.depth)
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    #[inline]
    fn item<T: Item>(&mut self, at: &Cursor<'_>, index: u64) -> Result<T> {
        let (item, cost) = match at.entry(T::table(self), index, T::WHAT)?.state {
            State::Read(item, cost) => (item, cost),
            State::Unread => self.decode(index as usize)?,
            State::Reading => bail!(at, "{} {index} holds itself", T::WHAT),
        };
        check_depth(self.depth + cost.depth)?;
        self.cost.depth = self.cost.depth.max(cost.depth);
        self.cost.bytes = self.cost.bytes.wrapping_add(cost.bytes);
        Ok(item)
    }

    #[inline(never)]
    fn decode<T: Item>(&mut self, index: usize) -> Result<(T, Cost)> {
        let entry = &mut T::table(self)[index];
        entry.state = State::Reading;
        let Entry { mut bytes, encoding, .. } = *entry;
        let outer = std::mem::replace(&mut self.cost, Cost { depth: 0, bytes: bytes.rest().len() });
        self.enter()?;
        let item = T::decode(self, &mut bytes, encoding)?;
        bytes.finish(T::WHAT)?;
        self.leave();
        let mut cost = std::mem::replace(&mut self.cost, outer);
        let limit = limits::ALIAS_EXPANSION;
        ensure!(
            cost.bytes <= self.file.length + limit,
            Loc::UNKNOWN,
            "{} {index} expands past the size of the file by more than the limit of {limit} bytes",
            T::WHAT
        );
        cost.depth += 1;
        if item.has_alias(self.cx) {
            cost.bytes = 1;
        }
        T::table(self)[index].state = State::Read(item, cost);
        Ok((item, cost))
    }

    fn text<T>(&mut self, at: &mut Cursor<'c>, read: fn(&mut Parser<'c>) -> Result<T>) -> Result<T> {
        // Each text counts its distinct attributes from 0, and shares none with another.
        let first_distinct = distinct_number(at);
        let bytes = at.take(at.rest().len() as u64)?.rest();
        let Some(text) = bytes.strip_suffix(b"\0").and_then(|text| text.to_str().ok()) else {
            bail!(at, "expected text")
        };
        let (item, depth) = self.fragments.read(text, first_distinct, read)?;
        self.cost.depth = depth.saturating_sub(1);
        Ok(item)
    }

    #[cold]
    fn unknown_encoding(&self, dialect: u32) -> lowtide_ir::Diagnostic {
        let dialect = self.file.dialects[dialect as usize].as_bstr();
        let error =
            Loc::UNKNOWN.error(format_args!("lowtide does not read the {dialect} dialect's bytecode"));
        error.note("lower that dialect first, or give the file as text")
    }
}

/// A number that only the entry at this place has, with room after it for the others in its text.
pub fn distinct_number(at: &Cursor<'_>) -> u64 {
    (at.offset() as u64) << 32
}

#[inline]
fn check_depth(depth: u32) -> Result<()> {
    let limit = limits::NESTING;
    ensure!(depth <= limit, Loc::UNKNOWN, "this is nested more deeply than the limit of {limit} levels");
    Ok(())
}

/// Cuts `bytes` into entries, whose sizes come in groups by dialect.
fn entries<'c, T>(
    file: &Container<'_>,
    count: usize,
    sizes: &mut Cursor<'_>,
    bytes: &mut Cursor<'c>,
) -> Result<Vec<Entry<'c, T>>> {
    let mut entries = Vec::with_capacity(count.min(bytes.rest().len()));
    while entries.len() < count {
        let dialect = sizes.small()?;
        let custom = match *sizes.entry(&file.dialects, dialect.into(), "dialect")? {
            b"builtin" => Encoding::Builtin,
            b"llvm" => Encoding::Llvm,
            _ => Encoding::Other(dialect),
        };
        for _ in 0..sizes.count()? {
            let (size, is_custom) = sizes.flagged()?;
            ensure!(
                size > 0 && entries.len() < count,
                sizes,
                "an attribute or a type is empty, or one too many"
            );
            let encoding = if is_custom { custom } else { Encoding::Text };
            entries.push(Entry { bytes: bytes.take(size)?, encoding, state: State::Unread });
        }
    }
    Ok(entries)
}
