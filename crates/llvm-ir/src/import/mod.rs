//! From the LLVM IR text of device code to the llvm, rocdl and nvvm dialects.
//!
//! A first pass finds where each top-level definition is, so that the second can follow any reference at once.
//! It reads LLVM 19 to 24. What the dialects cannot hold is an error, unless a table here lists it as a mere hint.

mod annotations;
mod attributes;
mod body;
mod calls;
mod constants;
mod debug;
mod floats;
mod instructions;
mod metadata;
mod symbols;
mod tokens;
mod types;

use std::ops::Range;

use lowtide_ir::{Attr, Body, Builder, Context, Module, NamedAttr, Result, Type, bail, ensure, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use self::tokens::{Kind, Token};

struct Importer<'t> {
    cx: &'t Context,
    tokens: Vec<Token<'t>>,
    position: usize,
    depth: u32,
    deepest: u32,
    /// Where the definition of each `%type`, `!node`, `#group`, `$comdat` and `@global` starts.
    definitions: FxHashMap<(u8, &'t str), usize>,
    /// Each named type, with about how many types are spelt out inside it, and in how many levels.
    named_types: FxHashMap<&'t str, (Type, usize, u32)>,
    types_read: usize,
    nodes: metadata::Nodes<'t>,
    /// What `!nvvm.annotations` says of each function.
    annotations: FxHashMap<&'t str, Vec<(&'t str, i64)>>,
    /// The symbols that ops refer to.
    used_symbols: FxHashSet<lowtide_ir::Name>,
    intrinsics: calls::Matches<'t>,
    scope: body::Scope<'t>,
    module_attrs: Vec<NamedAttr>,
}

/// Whether a text is LLVM IR, to judge by how it starts. No MLIR starts in one of these ways.
pub fn is_llvm_ir(text: &str) -> bool {
    let mut words = text.split_ascii_whitespace();
    match words.next().unwrap_or_default() {
        "source_filename" | "target" | "define" | "declare" | "attributes" => true,
        "module" => words.next() == Some("asm"),
        first if first.starts_with('%') => words.nth(1) == Some("type"),
        first => first.starts_with([';', '@', '$']),
    }
}

/// Reads a part of the context's source. The result is not verified yet.
pub fn import(cx: &Context, range: Option<Range<usize>>) -> Result<Module> {
    let text = &cx.source.text;
    let limit = limits::SOURCE_BYTES;
    ensure!(
        text.len() < limit,
        lowtide_ir::Loc::UNKNOWN,
        "the input is longer than the limit of {limit} bytes"
    );
    let mut importer = Importer {
        cx,
        tokens: tokens::tokenize(text, range.unwrap_or(0..text.len()))?,
        position: 0,
        depth: 0,
        deepest: 0,
        definitions: FxHashMap::default(),
        named_types: FxHashMap::default(),
        types_read: 0,
        nodes: metadata::Nodes::default(),
        annotations: FxHashMap::default(),
        used_symbols: FxHashSet::default(),
        intrinsics: calls::Matches::default(),
        scope: body::Scope::default(),
        module_attrs: Vec::new(),
    };
    let starts = importer.find_definitions()?;
    importer.module(&starts)
}

impl<'t> Importer<'t> {
    /// Returns where each top-level item starts.
    fn find_definitions(&mut self) -> Result<Vec<usize>> {
        let mut starts = Vec::new();
        let mut in_attributes = false;
        while self.peek().kind != Kind::End {
            let token = self.peek();
            match token.kind {
                Kind::Name(sigil) if self.peek_at(1).kind == Kind::Punctuation(b'=') => {
                    let is_new = self.definitions.insert((sigil, token.text), self.position + 2).is_none();
                    ensure!(is_new, self, "redefinition of '{}{}'", sigil as char, token.text);
                    starts.extend((!in_attributes).then_some(self.position));
                }
                Kind::Word
                    if matches!(
                        token.text,
                        "define" | "declare" | "attributes" | "source_filename" | "module"
                    ) =>
                {
                    starts.push(self.position);
                }
                Kind::Word if token.text == "target" && self.peek_at(1).kind == Kind::Word => {
                    starts.push(self.position)
                }
                _ => ensure!(
                    !starts.is_empty(),
                    self,
                    "expected a top-level item of LLVM IR, such as 'define'"
                ),
            }
            in_attributes = token.kind == Kind::Word && token.text == "attributes";
            self.skip();
        }
        Ok(starts)
    }

    fn definition(&self, token: Token<'t>) -> Result<usize> {
        match token.kind {
            Kind::Name(sigil) => match self.definitions.get(&(sigil, token.text)) {
                Some(&position) => Ok(position),
                None => bail!(token.loc, "'{}{}' is not defined", sigil as char, token.text),
            },
            _ => bail!(token.loc, "expected a name"),
        }
    }

    fn set_module_attr(&mut self, name: &str, value: Attr) {
        self.module_attrs.push((self.cx.name(name), value));
    }

    fn module(&mut self, starts: &[usize]) -> Result<Module> {
        let cx = self.cx;
        let mut body = Body::default();
        let mut assembly = Vec::new();
        let mut b = Builder::new(cx, &mut body);
        let (region, block) = b.new_region(&[]);
        b.enter(block);
        self.comdats(&mut b, starts)?;
        self.find_annotations()?;
        for (index, &start) in starts.iter().enumerate() {
            self.position = start;
            let first = self.advance();
            b.loc = first.loc;
            match (first.kind, first.text) {
                (Kind::Name(b'@'), name) => self.global(&mut b, name)?,
                (Kind::Name(b'!'), name) => {
                    self.named_metadata(&mut b, name)?;
                    continue;
                }
                (Kind::Word, "define" | "declare") => self.function(&mut b, first.text == "define")?,
                (Kind::Word, "module") => {
                    assembly.push(self.expect_word("asm").and_then(|()| self.string())?)
                }
                (Kind::Word, "target") => {
                    let name = if self.advance().text == "triple" {
                        "llvm.target_triple"
                    } else {
                        "llvm.data_layout"
                    };
                    let value = self.expect(b'=').and_then(|()| self.string())?;
                    self.set_module_attr(name, value);
                }
                _ => continue,
            }
            let end = starts.get(index + 1).copied().unwrap_or(self.tokens.len() - 1);
            ensure!(self.position == end, self, "expected the next top-level item");
        }
        if !assembly.is_empty() {
            self.set_module_attr("llvm.module_asm", cx.array(&assembly));
        }
        self.drop_intrinsic_declarations(&mut body, block);

        let mut outer = Body::default();
        let mut b = Builder { loc: self.tokens[0].loc, ..Builder::new(cx, &mut outer) };
        let module = b.op(lowtide_dialects::builtin::Module::def()).attrs(Some(cx.dict(&self.module_attrs)));
        let root = module.regions(&[region]).nested(Some(Box::new(body))).emit();
        Ok(Module { body: outer, root })
    }
}
