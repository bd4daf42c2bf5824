//! The printer's state and its smallest pieces. Its output is what `mlir-opt` prints.

mod affine;
mod aliases;
mod attrs;
mod dense;
mod members;
mod names;
mod op;
mod resources;
mod template;
mod types;

use std::fmt::{self, Write};
use std::mem::take;

pub use aliases::alias_stem;
use lowtide_ir::{Context, Name, Op, OpDef};
pub use op::RegionStyle;
use rustc_hash::FxHashMap;

use crate::Registry;
use crate::template::Template;

#[derive(Clone, Copy, Default)]
pub struct PrintOptions {
    pub generic: bool,
    pub locations: bool,
    /// Spells everything out, with no aliases and no resources.
    pub local_scope: bool,
    /// Writes back the input's `external_resources`.
    pub external_resources: bool,
}

pub struct Printer<'a> {
    pub cx: &'a Context,
    registry: &'a Registry,
    options: PrintOptions,
    out: String,
    /// Text that other threads have printed, and where in `out` it goes.
    inserts: Vec<(usize, String)>,
    indent: usize,
    default_dialect: &'static str,
    /// Bit `n` is set if a hole names property `n` of the op being printed.
    named_props: u64,
    names: names::Names,
    aliases: aliases::Aliases<'a>,
    templates: FxHashMap<&'static OpDef, Option<&'a Template>>,
    /// The text of each type that has been printed, by its index.
    type_texts: Vec<Option<Box<str>>>,
    distinct_numbers: FxHashMap<lowtide_ir::Attr, usize>,
    resources: Vec<Name>,
}

/// The text of an op, with the aliases and resources that it uses.
pub fn print<'a>(op: Op<'a>, registry: &'a Registry, options: PrintOptions) -> String {
    print_in_pieces(op, registry, options).concat()
}

/// The same text in the pieces that it was made in, which saves a copy of it.
pub fn print_in_pieces<'a>(op: Op<'a>, registry: &'a Registry, options: PrintOptions) -> Vec<String> {
    let mut printer = Printer::new(op.cx, registry, options);
    printer.names = names::Names::assign(op, options.generic);
    printer.op(op);
    if printer.aliases.renumber() {
        printer.out.clear();
        printer.inserts.clear();
        printer.type_texts.clear();
        printer.op(op);
    }
    printer.out.push('\n');
    let mut around = take(&mut printer.out);
    let mut pieces = Vec::new();
    for (at, text) in take(&mut printer.inserts).into_iter().rev() {
        pieces.extend([around.split_off(at), text]);
    }
    printer.define_aliases(false);
    pieces.extend([around, take(&mut printer.out)]);
    pieces.reverse();
    printer.define_aliases(true);
    if !options.local_scope {
        printer.define_resources(options.external_resources);
    }
    pieces.push(printer.out);
    pieces
}

impl<'a> Printer<'a> {
    fn new(cx: &'a Context, registry: &'a Registry, options: PrintOptions) -> Self {
        Self {
            cx,
            registry,
            options,
            out: String::new(),
            inserts: Vec::new(),
            indent: 0,
            default_dialect: "builtin",
            named_props: 0,
            names: names::Names::default(),
            aliases: aliases::Aliases::default(),
            templates: FxHashMap::default(),
            type_texts: Vec::new(),
            distinct_numbers: FxHashMap::default(),
            resources: Vec::new(),
        }
    }

    /// The text of a type or an attribute for a message, cut short if it is long.
    pub(crate) fn fragment(cx: &'a Context, registry: &'a Registry, print: impl FnOnce(&mut Self)) -> String {
        const LONGEST: usize = 400;
        let mut printer = Self::new(cx, registry, PrintOptions::default());
        printer.aliases.spell_out_first = 16;
        print(&mut printer);
        if printer.out.len() > LONGEST {
            printer.out.truncate(printer.out.floor_char_boundary(LONGEST));
            printer.text("...");
        }
        printer.out
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    #[inline]
    pub fn int(&mut self, value: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(value));
    }

    /// Lets `write!` be used, with no `Result` to handle.
    pub fn write_fmt(&mut self, text: fmt::Arguments<'_>) {
        let _ = self.out.write_fmt(text);
    }

    /// Prints items with `, ` between.
    #[inline]
    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, print: impl FnMut(&mut Self, T)) {
        self.joined(", ", items, print);
    }

    #[inline]
    pub fn joined<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(separator);
            }
            print(self, item);
        }
    }

    /// Prints a list between brackets.
    pub fn enclosed<T>(
        &mut self,
        open: &str,
        close: &str,
        items: impl IntoIterator<Item = T>,
        print: impl FnMut(&mut Self, T),
    ) {
        self.text(open);
        self.list(items, print);
        self.text(close);
    }

    /// Starts a line at the indentation of the current op.
    pub fn newline(&mut self) {
        const START: &str = "\n                               ";
        // Copying a fixed length needs no call.
        let end = self.out.len() + 1 + self.indent;
        self.text(START);
        while self.out.len() < end {
            self.text(&START[1..]);
        }
        self.out.truncate(end);
    }

    /// Runs `print` with lines indented one step further.
    pub fn indented(&mut self, print: impl FnOnce(&mut Self)) {
        self.indent += 2;
        print(self);
        self.indent -= 2;
    }

    pub fn string(&mut self, bytes: &[u8]) {
        self.out.push('"');
        for &byte in bytes {
            match byte {
                b'\\' => self.text("\\\\"),
                b' '..=b'~' if byte != b'"' => self.out.push(byte as char),
                _ => write!(self, "\\{byte:02X}"),
            }
        }
        self.out.push('"');
    }

    /// Prints a bare word if that is possible.
    pub fn keyword_or_string(&mut self, bytes: &[u8]) {
        let is_bare = bytes.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_')
            && bytes.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte));
        if is_bare {
            self.out.extend(bytes.iter().map(|&byte| char::from(byte & 0x7F)))
        } else {
            self.string(bytes)
        }
    }

    pub fn symbol_name(&mut self, name: Name) {
        self.text("@");
        self.keyword_or_string(&self.cx[name]);
    }
}
