//! The parser's state, and the top level of a file: ops, aliases and resources.

mod affine;
mod attrs;
mod dense;
mod early;
mod fragments;
mod labels;
mod lexer;
mod locations;
mod numbers;
mod op;
mod props;
mod regions;
mod state;
mod template;
mod types;
mod values;

use std::ops::Range;
use std::sync::Arc;

use lowtide_ir::{
    Attr, Body, Builder, Context, ExternalResource, FilePosition, Loc, Location, Module, Result, Type,
    ensure, limits,
};
use rustc_hash::FxHashMap;

pub use fragments::Fragments;
pub use lexer::Mark;
pub use regions::Argument;
pub use state::OpState;
pub use values::Use;

use crate::Registry;
use crate::registry::Entry;

#[derive(Clone, Default)]
pub struct ParseOptions {
    pub allow_unregistered_dialects: bool,
    /// The part of the source to read, if not all of it.
    pub range: Option<Range<usize>>,
}

/// There is no token stream: each method looks at the bytes, then skips the space after what it read.
pub struct Parser<'c> {
    pub cx: &'c Context,
    registry: &'c Registry,
    allow_unregistered: bool,
    text: &'c str,
    /// Where the next token starts.
    position: usize,
    /// Where the last token ended.
    last_end: usize,
    depth: u32,
    /// The cost of the alias whose definition is being read.
    defining: Option<Cost>,
    type_aliases: Arc<FxHashMap<&'c str, (Type, Cost)>>,
    attr_aliases: Arc<FxHashMap<&'c str, (Attr, Cost)>>,
    known_types: types::KnownTypes<'c>,
    known_ops: FxHashMap<Box<str>, Option<&'c Entry>>,
    early: early::Functions,
    /// By name, the ways that a long type has been written, each with the depth that it was read at.
    named_types: FxHashMap<&'c str, Vec<(&'c str, u32, Type)>>,
    has_forward_locations: bool,
    /// The number that `distinct[0]` gets.
    first_distinct: u64,
    default_dialect: &'static str,
    names: values::Names<'c>,
    frame: values::Frame<'c>,
    /// Kept for their buffers, and boxed because each op takes one out and puts it back.
    #[allow(clippy::vec_box)]
    spare_states: Vec<Box<OpState<'c>>>,
}

/// What using an alias adds to the nesting and to the length of the text that it is used in.
#[derive(Clone, Copy, Default)]
struct Cost {
    depth: u32,
    bytes: usize,
}

/// Reads the context's source. Ops that are not in a module are put in one. Nothing is verified yet.
pub fn parse(cx: &Context, registry: &Registry, options: &ParseOptions) -> Result<Module> {
    let text = &cx.source.text;
    let limit = limits::SOURCE_BYTES;
    ensure!(text.len() < limit, Loc::UNKNOWN, "the input is longer than the limit of {limit} bytes");
    let range = options.range.clone().unwrap_or(0..text.len());
    Parser::new(cx, registry, &text[..range.end], range.start, options.allow_unregistered_dialects).file()
}

impl<'c> Parser<'c> {
    fn new(
        cx: &'c Context,
        registry: &'c Registry,
        text: &'c str,
        start: usize,
        allow_unregistered: bool,
    ) -> Self {
        let mut parser = Parser {
            cx,
            registry,
            allow_unregistered,
            text,
            position: start,
            last_end: start,
            depth: 0,
            defining: None,
            type_aliases: Arc::default(),
            attr_aliases: Arc::default(),
            known_types: Default::default(),
            known_ops: FxHashMap::default(),
            early: Default::default(),
            named_types: FxHashMap::default(),
            has_forward_locations: false,
            first_distinct: 0,
            default_dialect: "builtin",
            names: values::Names::default(),
            frame: values::Frame::default(),
            spare_states: Vec::new(),
        };
        parser.advance(0);
        parser
    }

    /// An error has no location, for `text` is not the source.
    pub(crate) fn lone_attr(cx: &'c Context, registry: &'c Registry, text: &'c str) -> Result<Attr> {
        let mut parser = Self::new(cx, registry, text, 0, false);
        let attr = parser
            .attr()
            .map_err(|error| Loc::UNKNOWN.error(format_args!("in '{text}': {}", error.message())))?;
        ensure!(parser.position == text.len(), Loc::UNKNOWN, "'{text}' is more than one attribute");
        Ok(attr)
    }

    fn file(&mut self) -> Result<Module> {
        let start = self.loc();
        let (region, block) = self.builder().new_region(&[]);
        let outer = self.open_region();
        let mut external = Vec::new();
        while self.position < self.text.len() {
            match self.peek() {
                b'#' | b'!' => self.alias_definition()?,
                b'{' if self.eat_str("{-#") => self.file_metadata(&mut external)?,
                _ => {
                    self.read_functions_early();
                    self.operation(block)?;
                }
            }
        }
        self.close_region(outer)?;
        self.cx.set_external_resources(external);
        let mut body = std::mem::take(&mut self.frame).finish()?;
        self.resolve_forward_locations(&mut body)?;

        let module = self.registry.op("builtin.module").ok_or_else(|| start.error("no builtin dialect"))?;
        let top = body.block(self.cx, block);
        if let Some(only) = top.first().filter(|op| op.def() == module && op.next().is_none()) {
            return Ok(Module { root: only.id, body });
        }
        let mut outer = Body::default();
        let whole_file = FilePosition { file: self.cx.name(&self.cx.source.name), line: 0, column: 0 };
        let loc =
            Loc::UNKNOWN.with_written(self.cx.location(Location::File { start: whole_file, end: None }));
        let mut builder = Builder { loc, ..Builder::new(self.cx, &mut outer) };
        let root = builder.op(module).regions(&[region]).nested(Some(Box::new(body))).emit();
        Ok(Module { body: outer, root })
    }

    /// For a hook that completes a region it has read.
    pub fn builder(&mut self) -> Builder<'_> {
        Builder::new(self.cx, &mut self.frame.body)
    }

    fn alias_definition(&mut self) -> Result<()> {
        let loc = self.loc();
        let sigil = self.peek();
        self.early.discard();
        let name = self.prefixed_name(sigil)?;
        ensure!(
            !name.contains('.'),
            loc,
            "an alias cannot have a '.' in its name, which is kept for dialects"
        );
        self.expect(b'=')?;
        let start = self.position;
        self.defining = Some(Cost::default());
        let is_new = if sigil == b'!' {
            let ty = self.ty()?;
            let cost = self.finish_alias(start);
            Arc::make_mut(&mut self.type_aliases).insert(name, (ty, cost)).is_none()
        } else {
            let attr = self.attr()?;
            let mut cost = self.finish_alias(start);
            // What is printed as an alias again is never spelt out, however often its parts are shared.
            if crate::print::alias_stem(self.cx, attr).is_some() {
                cost.bytes = name.len();
            }
            Arc::make_mut(&mut self.attr_aliases).insert(name, (attr, cost)).is_none()
        };
        ensure!(is_new, loc, "redefinition of alias '{}{name}'", sigil as char);
        Ok(())
    }

    fn finish_alias(&mut self, start: usize) -> Cost {
        let cost = self.defining.take().unwrap_or_default();
        Cost { bytes: cost.bytes + self.last_end - start, ..cost }
    }

    fn charge(&mut self, loc: Loc, cost: Cost) -> Result<()> {
        let depth = self.depth + cost.depth;
        let limit = limits::NESTING;
        ensure!(depth <= limit, loc, "this is nested more deeply than the limit of {limit} levels");
        if let Some(defining) = &mut self.defining {
            *defining = Cost { depth: defining.depth.max(depth), bytes: defining.bytes + cost.bytes };
            let limit = limits::ALIAS_EXPANSION;
            ensure!(
                defining.bytes <= limit,
                loc,
                "the aliases in this alias expand past the limit of {limit} bytes"
            );
        }
        Ok(())
    }

    /// Runs `parse` one level deeper. Any function that can call itself must go through this.
    #[inline]
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.charge(self.loc(), Cost { depth: 1, bytes: 0 })?;
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// `{-# dialect_resources: { builtin: { key: "0x..." } } #-}`, and likewise `external_resources`.
    fn file_metadata(&mut self, external: &mut Vec<ExternalResource>) -> Result<()> {
        while !self.eat_str("#-}") {
            let loc = self.loc();
            let section = self.metadata_key()?;
            let is_known = matches!(&*section, b"dialect_resources" | b"external_resources");
            ensure!(is_known, loc, "expected 'dialect_resources' or 'external_resources'");
            self.list(b'{', b'}', |p| {
                let owner = p.metadata_key()?;
                let is_external = *section == *b"external_resources";
                p.list(b'{', b'}', |p| {
                    if is_external {
                        return p.external_resource(&owner).map(|resource| external.push(resource));
                    }
                    ensure!(*owner == *b"builtin", p, "only the builtin dialect has resources");
                    p.resource()
                })
            })?;
            self.eat(b',');
        }
        Ok(())
    }

    /// `name:`
    fn metadata_key(&mut self) -> Result<std::borrow::Cow<'c, [u8]>> {
        let loc = self.loc();
        let key = self
            .keyword_or_string()
            .map_err(|error| if self.rest().is_empty() { error } else { loc.error("expected a key") })?;
        self.expect(b':').map(|()| key)
    }

    fn external_resource(&mut self, owner: &[u8]) -> Result<ExternalResource> {
        let key = self.metadata_key()?;
        let value = if self.eat_keyword("true") {
            Attr::TRUE
        } else if self.eat_keyword("false") {
            Attr::FALSE
        } else {
            self.cx.string(self.string()?)
        };
        Ok(ExternalResource { owner: self.cx.name(owner), key: self.cx.name(key), value })
    }

    fn resource(&mut self) -> Result<()> {
        let key = self.metadata_key()?;
        let loc = self.loc();
        let blob = self.hex_string()?;
        let alignment = blob.first_chunk().map(|&bytes| u32::from_le_bytes(bytes));
        let is_aligned = alignment.is_some_and(|alignment| alignment == 0 || alignment.is_power_of_two());
        ensure!(is_aligned, loc, "a resource must start with four bytes of alignment, a power of two");
        self.cx.set_resource(self.cx.name(key), blob.into());
        Ok(())
    }
}
