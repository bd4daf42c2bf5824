//! The llvm dialect's encoding, which covers most debug attributes and `loop_annotation`.

use lowtide_ir::def::{Form, Presence, PropDef};
use lowtide_ir::{Attr, AttrData, AttrDef, Loc, Result, Type, bail, ensure};
use lowtide_targets::llvm::*;
use smallvec::{SmallVec, smallvec};

use self::Wire::*;
use crate::cursor::Cursor;
use crate::dwarf::{self, Speller};
use crate::tables::Tables;

/// How a field is stored.
#[derive(Clone, Copy)]
enum Wire {
    Node,
    MaybeNode,
    /// A byte that says whether there are any, then a list of optional attributes.
    Nodes,
    /// An index into the strings.
    Text,
    Truth,
    Number,
    MaybeNumber,
    /// A number that we keep as a word.
    Word(Speller),
}

/// The fields are slots of the definition, in the order that they are stored.
struct Record {
    code: u64,
    def: &'static AttrDef,
    fields: &'static [(u8, Wire)],
}

macro_rules! encodings {
    ($($code:literal $view:ident { $($field:ident: $wire:expr),* })*) => {
        &[$(Record { code: $code, def: $view::DEF, fields: &[$(($view::SLOT.$field.0, $wire)),*] }),*]
    };
}

const OPERATION: u64 = 4;
const EXPRESSION: u64 = 5;

static RECORDS: &[Record] = encodings! {
    0 DiBasicType { tag: Word(dwarf::tag), name: Text, size: Number, encoding: Word(dwarf::encoding) }
    1 DiCompileUnit {
        id: Node, language: Word(dwarf::language), file: Node, producer: MaybeNode, is_optimized: Truth,
        emission: Word(dwarf::emission), name_table: Word(dwarf::name_table)
    }
    2 DiCompositeType {
        recursion: MaybeNode, is_reference: Truth, tag: Word(dwarf::tag), name: MaybeNode, file: MaybeNode,
        line: Number, scope: MaybeNode, base: MaybeNode, flags: Word(dwarf::flags), size: Number, alignment: Number,
        data: MaybeNode, rank: MaybeNode, allocated: MaybeNode, associated: MaybeNode, elements: Nodes
    }
    3 DiDerivedType {
        tag: Word(dwarf::tag), name: MaybeNode, base: MaybeNode, size: Number, alignment: Number, offset: Number,
        space: MaybeNumber, extra: MaybeNode
    }
    6 DiFile { name: Text, directory: Text }
    7 DiGlobalVariable {
        scope: MaybeNode, name: MaybeNode, linkage_name: MaybeNode, file: Node, line: Number, ty: Node,
        is_local: Truth, is_defined: Truth, alignment: Number
    }
    8 DiGlobalExpression { var: Node, expr: MaybeNode }
    9 DiImportedEntity {
        tag: Word(dwarf::tag), scope: Node, entity: Node, file: MaybeNode, line: Number, name: MaybeNode,
        elements: Nodes
    }
    10 DiLabel { scope: Node, name: MaybeNode, file: MaybeNode, line: Number }
    11 DiLexicalBlock { scope: Node, file: MaybeNode, line: Number, column: Number }
    12 DiLexicalBlockFile { scope: Node, file: MaybeNode, discriminator: Number }
    13 DiLocalVariable {
        scope: Node, name: MaybeNode, file: MaybeNode, line: Number, arg: Number, alignment: Number, ty: MaybeNode,
        flags: Word(dwarf::flags)
    }
    14 DiNamespace { name: MaybeNode, scope: MaybeNode, exports: Truth }
    15 DiSubprogram {
        recursion: MaybeNode, is_reference: Truth, id: MaybeNode, unit: MaybeNode, scope: MaybeNode, name: MaybeNode,
        linkage_name: MaybeNode, file: MaybeNode, line: Number, scope_line: Number,
        flags: Word(dwarf::subprogram_flags), ty: MaybeNode, retained: Nodes, annotations: Nodes
    }
    16 DiSubrange { count: MaybeNode, lower: MaybeNode, upper: MaybeNode, stride: MaybeNode }
    17 DiSubroutineType { convention: Word(dwarf::convention), types: Nodes }
    18 LoopAnnotation {
        only_forced: MaybeNode, vectorize: MaybeNode, interleave: MaybeNode, unroll: MaybeNode,
        unroll_and_jam: MaybeNode, licm: MaybeNode, distribute: MaybeNode, pipeline: MaybeNode, peeled: MaybeNode,
        unswitch: MaybeNode, must_progress: MaybeNode, is_vectorized: MaybeNode, start: MaybeNode, end: MaybeNode,
        parallel: Nodes
    }
};

impl Tables<'_> {
    pub fn llvm_attr(&mut self, at: &mut Cursor<'_>) -> Result<Attr> {
        let cx = self.cx;
        let code = at.number()?;
        if code == EXPRESSION {
            return self.expression(at);
        }
        let Some(Record { def, fields, .. }) = RECORDS.iter().find(|record| record.code == code) else {
            bail!(at, "no attribute of the llvm dialect has the code {code}")
        };
        let mut values: SmallVec<[Option<Attr>; 16]> = smallvec![None; def.fields.len()];
        for &(slot, wire) in *fields {
            let field = &def.fields[usize::from(slot)];
            let value = self.field(at, field, wire)?;
            ensure!(
                value.is_none_or(|value| (field.kind.accepts)(cx, value)),
                Loc::UNKNOWN,
                "the field '{}' of a #{} must be {}",
                field.label,
                def.name,
                field.kind.description
            );
            values[usize::from(slot)] = value.filter(|_| field.is_worth_printing(cx, value));
        }
        Ok(cx.dialect_attr(def, &values))
    }

    fn field(&mut self, at: &mut Cursor<'_>, field: &PropDef, wire: Wire) -> Result<Option<Attr>> {
        let cx = self.cx;
        let number = |value: u64| {
            let ty = if let Form::Number(ty) = field.kind.form { ty } else { Type::I64 };
            cx.int(ty, value as i64)
        };
        Ok(match wire {
            Node => Some(self.attr(at)?),
            MaybeNode => self.optional_attr(at)?,
            Nodes => {
                let nodes = optional_list(at, |at| {
                    self.optional_attr(at)?.ok_or_else(|| at.error("a node is null"))
                })?;
                self.spend(nodes.len())?;
                (!nodes.is_empty()).then(|| cx.array(&nodes))
            }
            Text => Some(cx.attr(AttrData::String(self.string(at)?))),
            Truth => Some(Attr::from_bool(at.bool()?)),
            Number => Some(number(at.number()?)),
            MaybeNumber => at.optional()?.map(number),
            Word(spell) => match at.number()? {
                0 if !matches!(field.presence, Presence::One) => None,
                value => Some(self.word(spell, value, field.label)?),
            },
        })
    }

    fn word(&self, spell: Speller, value: u64, what: &str) -> Result<Attr> {
        let Some(word) = spell(value) else {
            bail!(Loc::UNKNOWN, "the debug info has the unknown {what} {value:#x}")
        };
        Ok(self.cx.string(word))
    }

    /// Each operation is an attribute in the file, where we keep one flat list.
    fn expression(&mut self, at: &mut Cursor<'_>) -> Result<Attr> {
        const CONVERT: u64 = 0x1001;
        let cx = self.cx;
        let mut items = Vec::new();
        for index in optional_list(at, |at| at.optional()?.ok_or_else(|| at.error("an operation is null")))? {
            let mut at = self.llvm_entry(at, index)?;
            ensure!(at.number()? == OPERATION, at, "expected an operation of an expression");
            let opcode = at.number()?;
            items.push(self.word(dwarf::operation, opcode, "operation")?);
            for (position, argument) in optional_list(&mut at, Cursor::number)?.into_iter().enumerate() {
                let encoding =
                    (opcode == CONVERT && position == 1).then(|| dwarf::encoding(argument)).flatten();
                items.push(
                    encoding.map_or_else(|| cx.int(Type::I64, argument as i64), |word| cx.string(word)),
                );
            }
        }
        Ok(DiExpression::build(cx).set(DiExpression::SLOT.items, &items).finish())
    }

    /// An alias scope is stored as text, with a copy of its domain, so the file does not say which scopes share one.
    /// Too many domains would claim that accesses are apart which are not, and too few claim nothing false. So
    /// domains that read alike are taken for one.
    pub fn rejoin_domain(&mut self, attr: Attr) -> Attr {
        let cx = self.cx;
        let Some(domain) = AliasScope::of(cx, attr).map(AliasScope::domain) else { return attr };
        if !matches!(cx[domain.id()], AttrData::Distinct(..)) {
            return attr;
        }
        let mut fields = attr.as_dialect(cx, AliasScope::DEF).unwrap_or_default().to_vec();
        fields[usize::from(AliasScope::SLOT.domain.0)] =
            Some(*self.domains.entry(domain.description()).or_insert(domain.attr()));
        cx.dialect_attr(AliasScope::DEF, &fields)
    }
}

fn optional_list<'c, T>(
    at: &mut Cursor<'c>,
    item: impl FnMut(&mut Cursor<'c>) -> Result<T>,
) -> Result<Vec<T>> {
    if at.bool()? { at.list(item) } else { Ok(Vec::new()) }
}
