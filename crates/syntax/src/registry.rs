//! The dialects that the parser and the printer know.

use std::sync::OnceLock;

use lowtide_ir::def::{EnumDef, Form, Later};
use lowtide_ir::{
    Attr, AttrDef, Builder, ByteSlice, Catalog, Context, DialectType, NamedAttr, Op, OpDef, Result, Scope,
    Slot, Type, TypeDef, ValueId,
};

use crate::template::Template;
use crate::{OpState, Parser, Printer};

pub struct Dialect {
    pub name: &'static str,
    /// Only some of its ops are defined. The rest of it counts as not registered.
    pub is_partial: bool,
    /// The `OPS` of each file of definitions.
    pub ops: &'static [&'static [&'static [&'static OpDef]]],
    pub types: &'static [TypeSyntax],
    /// Names from other releases, which are read but never printed.
    pub old_types: &'static [TypeSyntax],
    /// The enums and flags that are attributes of this dialect.
    pub enums: &'static [&'static EnumDef],
    /// Attributes that are written `<name = value, ...>`.
    pub records: &'static [&'static AttrDef],
    /// Attributes with a syntax of their own.
    pub attrs: &'static [AttrSyntax],
    /// The later names of attributes, each with its name here. Neither has the dialect's prefix.
    pub renamed_attrs: &'static [(&'static str, &'static str)],
    /// Makes the operand that a [`Later::Immediate`] stands for.
    pub constant: Option<fn(&mut Builder<'_>, Attr) -> ValueId>,
    /// Any template may use any registered hook, whatever its dialect.
    pub hooks: &'static [&'static [Hook]],
    /// Checks a discardable attribute whose name starts with this dialect's.
    pub verify_attribute: for<'a> fn(Op<'a>, NamedAttr, &Scope<'a, '_>) -> Result<()>,
}

impl Dialect {
    pub const EMPTY: Dialect = Dialect {
        name: "",
        is_partial: false,
        ops: &[],
        types: &[],
        old_types: &[],
        enums: &[],
        records: &[],
        attrs: &[],
        renamed_attrs: &[],
        constant: None,
        hooks: &[],
        verify_attribute: |_, _, _| Ok(()),
    };

    pub fn ops(&self) -> impl Iterator<Item = &'static OpDef> {
        self.ops.iter().copied().flatten().copied().flatten().copied()
    }
}

/// Reads and writes what follows the name of a type, such as the `<3>` of `!llvm.ptr<3>`.
pub struct TypeSyntax {
    pub def: &'static TypeDef,
    pub parse: fn(&mut Parser<'_>) -> Result<Type>,
    pub print: fn(&mut Printer<'_>, &DialectType),
}

/// Reads and writes what follows the name of an attribute.
pub struct AttrSyntax {
    pub def: &'static AttrDef,
    pub parse: fn(&mut Parser<'_>) -> Result<Attr>,
    pub print: fn(&mut Printer<'_>, Attr),
}

/// An irregular piece of an op's syntax. `{@name a b}` calls it with the slots of `a` and `b`.
pub struct Hook {
    pub name: &'static str,
    pub parse: for<'c> fn(&mut Parser<'c>, &mut OpState<'c>, &[Slot]) -> Result<()>,
    pub print: for<'a> fn(&mut Printer<'a>, Op<'a>, &[Slot]),
}

/// There is no table of names, since building one would be a large part of a short run. Looking an op up goes
/// through the ops of its dialect, so the parser and the printer remember what they find.
#[derive(Default)]
pub struct Registry {
    dialects: Vec<&'static Dialect>,
    /// For each dialect, listed on first use.
    entries: Vec<OnceLock<Box<[Entry]>>>,
}

pub(crate) struct Entry {
    pub def: &'static OpDef,
    template: OnceLock<Box<Template>>,
}

impl Registry {
    pub fn add(&mut self, dialect: &'static Dialect) {
        self.dialects.push(dialect);
        self.entries.push(OnceLock::new());
    }

    pub fn dialects(&self) -> &[&'static Dialect] {
        &self.dialects
    }

    pub fn dialect(&self, name: &str) -> Option<&'static Dialect> {
        self.dialects.iter().copied().find(|dialect| dialect.name == name)
    }

    pub(crate) fn whole_dialect(&self, name: &str) -> Option<&'static Dialect> {
        self.dialect(name).filter(|dialect| !dialect.is_partial)
    }

    pub fn op(&self, name: &str) -> Option<&'static OpDef> {
        self.entry(name).map(|entry| entry.def)
    }

    pub fn ops(&self) -> impl Iterator<Item = &'static OpDef> {
        self.dialects.iter().flat_map(|dialect| dialect.ops())
    }

    /// The mistakes in the definitions, which would otherwise show only when an op is first used.
    pub fn mistakes(&self) -> Vec<String> {
        let mut mistakes = Vec::new();
        for def in self.ops() {
            let mut report = |mistake: &str| mistakes.push(format!("{}: {mistake}", def.name));
            if self.op(def.name) != Some(def) {
                report("is defined twice, or in a dialect of another name");
            }
            if let Err(mistake) = Template::compile(def, self) {
                report(&mistake);
            }
            let has_immediates = def.later.iter().any(|later| matches!(later, Later::Immediate(..)));
            if has_immediates && self.dialect(def.dialect()).is_none_or(|dialect| dialect.constant.is_none())
            {
                report("has immediates, but its dialect makes no constants");
            }
            for prop in def.props.iter().filter(|prop| !self.knows_form(prop.kind.form)) {
                report(&format!("the attribute of '{}' is not registered", prop.name));
            }
        }
        let mut hooks: Vec<_> = self.hooks().map(|hook| hook.name).collect();
        hooks.sort_unstable();
        let repeated = hooks.windows(2).filter(|pair| pair[0] == pair[1]);
        mistakes.extend(repeated.map(|pair| format!("there are two hooks called {}", pair[0])));
        mistakes
    }

    fn knows_form(&self, form: Form) -> bool {
        let mut dialects = self.dialects.iter();
        match form {
            Form::Enum(def) => def.attr_name().is_none() || dialects.any(|known| known.enums.contains(&def)),
            Form::Dialect(def) => {
                self.attr_syntax(def).is_some() || dialects.any(|known| known.records.contains(&def))
            }
            _ => true,
        }
    }

    /// The ops of the dialect that the name of an op starts with.
    fn entries_beside(&self, name: &str) -> &[Entry] {
        let prefix = name.split_once('.').map(|(prefix, _)| prefix);
        let Some(index) = self.dialects.iter().position(|dialect| Some(dialect.name) == prefix) else {
            return &[];
        };
        let list =
            || self.dialects[index].ops().map(|def| Entry { def, template: OnceLock::new() }).collect();
        self.entries[index].get_or_init(list)
    }

    pub(crate) fn entry(&self, name: &str) -> Option<&Entry> {
        let entries = self.entries_beside(name);
        let is_renamed = |later: &Later| matches!(later, Later::Name(later) if *later == name);
        let renamed = || entries.iter().find(|entry| entry.def.later.iter().any(is_renamed));
        entries.iter().find(|entry| entry.def.name == name).or_else(renamed)
    }

    #[inline]
    pub(crate) fn template<'r>(&self, entry: &'r Entry) -> &'r Template {
        let compile = || Template::compile(entry.def, self).expect("a test compiles every template");
        entry.template.get_or_init(|| Box::new(compile()))
    }

    pub(crate) fn template_of(&self, def: &'static OpDef) -> Option<&Template> {
        Some(self.template(self.entries_beside(def.name).iter().find(|entry| entry.def == def)?))
    }

    pub(crate) fn hooks(&self) -> impl Iterator<Item = &'static Hook> {
        self.dialects.iter().flat_map(|dialect| dialect.hooks.iter().copied().flatten())
    }

    pub(crate) fn type_syntax(&self, def: &TypeDef) -> Option<&'static TypeSyntax> {
        self.dialects.iter().flat_map(|dialect| dialect.types).find(|syntax| syntax.def == def)
    }

    pub(crate) fn type_named(&self, name: &str) -> Option<&'static TypeSyntax> {
        self.dialects.iter().flat_map(|dialect| dialect.types).find(|syntax| syntax.def.name == name)
    }

    pub(crate) fn attr_syntax(&self, def: &AttrDef) -> Option<&'static AttrSyntax> {
        self.dialects.iter().flat_map(|dialect| dialect.attrs).find(|syntax| syntax.def == def)
    }
}

impl Catalog for Registry {
    fn type_text(&self, cx: &Context, ty: Type) -> String {
        Printer::fragment(cx, self, |p| p.ty(ty))
    }

    fn attr_text(&self, cx: &Context, attr: Attr) -> String {
        Printer::fragment(cx, self, |p| p.attr(attr))
    }

    fn parse_attr(&self, cx: &Context, text: &str) -> Result<Attr> {
        Parser::lone_attr(cx, self, text)
    }

    fn verify_attribute<'a>(&self, op: Op<'a>, attribute: NamedAttr, scope: &Scope<'a, '_>) -> Result<()> {
        let prefix = op.cx[attribute.0].split_once_str(".").and_then(|(prefix, _)| prefix.to_str().ok());
        match prefix.and_then(|prefix| self.dialect(prefix)) {
            Some(dialect) => (dialect.verify_attribute)(op, attribute, scope),
            None => Ok(()),
        }
    }
}

/// The known name that a mistyped one most likely means.
pub fn nearest<'n>(mistyped: &str, known: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
    let reach = (mistyped.len() / 3).clamp(2, 6);
    let similar = known.into_iter().filter(|name| name.len().abs_diff(mistyped.len()) <= reach);
    let scored = similar.map(|name| (strsim::osa_distance(mistyped, name), name));
    scored.min_by_key(|score| score.0).filter(|score| score.0 <= reach).map(|score| score.1)
}
