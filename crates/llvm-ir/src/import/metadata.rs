//! Reading metadata, and turning what the dialects can hold of it into attributes.

use std::rc::Rc;

use lowtide_ir::def::Form;
use lowtide_ir::{Attr, AttrData, AttrDef, Context, Loc, Result, Type, bail};
use lowtide_targets::llvm::{
    self, AccessGroup, AliasDomain, AliasScope, TbaaMember, TbaaRoot, TbaaTag, TbaaType,
};
use rustc_hash::FxHashMap;

use super::Importer;
use super::body::Instruction;
use super::tokens::{Kind, Token, unescape};
use crate::keywords::{Hint, LOOP_HINTS, OTHER_METADATA, ROCDL_MARKS};

/// Attachments that only help an optimiser or a tool, and that no attribute holds.
const DROPPED_HINTS: [&str; 10] = [
    "DIAssignID",
    "annotation",
    "callback",
    "callees",
    "callsite",
    "heapallocsite",
    "memprof",
    "srcloc",
    "tbaa.struct",
    "type",
];

#[derive(Clone)]
pub enum Node<'t> {
    Reference(Token<'t>),
    Tuple(Rc<[Node<'t>]>),
    /// `!DIFile(name: value, ...)`. A field that has no name has an empty one.
    Special(&'t str, Rc<[(&'t str, Node<'t>)]>),
    String(&'t str),
    /// A number with a type, and its text.
    Constant(Attr, &'t str),
    /// Numbers or words, with `|` between them. The type and the `@` of a symbol are left out.
    Words(Vec<&'t str>),
}

/// The node's number, and what it is read as.
type Key<'t> = (&'t str, &'static str);

#[derive(Default)]
pub struct Nodes<'t> {
    converted: FxHashMap<Key<'t>, (Option<Attr>, u32)>,
    /// How many times each node is being converted at this moment.
    pub open: FxHashMap<Key<'t>, u8>,
    distinct: u64,
}

impl<'t> Node<'t> {
    pub fn word(&self) -> Option<&'t str> {
        match self {
            Self::Constant(_, text) => Some(text),
            Self::Words(words) => words.first().copied(),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<i64> {
        match self.word()? {
            "true" => Some(1),
            "false" => Some(0),
            word => word.parse::<i128>().ok().map(|number| number as i64),
        }
    }

    pub fn string(&self, cx: &Context) -> Option<Attr> {
        if let Self::String(text) = self { Some(cx.string(unescape(text))) } else { None }
    }
}

impl<'t> Importer<'t> {
    pub fn node(&mut self) -> Result<Node<'t>> {
        self.eat_word("distinct");
        let token = self.peek();
        Ok(match (token.kind, self.peek_at(1).kind) {
            (Kind::Name(b'!'), Kind::Punctuation(b'(')) => {
                self.position += 2;
                let field = |this: &mut Self| {
                    Ok((this.eat_kind(Kind::Label).unwrap_or_default(), this.nested(Self::node)?))
                };
                Node::Special(token.text, self.list(b')', field)?.into())
            }
            (Kind::Name(b'!'), _) => Node::Reference(self.advance()),
            (Kind::Punctuation(b'!'), Kind::Punctuation(b'{')) => {
                self.position += 2;
                Node::Tuple(self.list(b'}', |this| this.nested(Self::node))?.into())
            }
            (Kind::Punctuation(b'!'), _) | (Kind::String, _) => {
                self.eat(b'!');
                Node::String(self.take(Kind::String, "a string")?)
            }
            (Kind::Word, Kind::Number | Kind::Word) if let Some(constant) = self.typed_number() => constant,
            _ => {
                let mut words = Vec::new();
                while !matches!(self.peek().kind, Kind::Punctuation(b',' | b')' | b'}') | Kind::End) {
                    let start = self.position;
                    self.skip();
                    if matches!(self.peek().kind, Kind::Punctuation(b',' | b')' | b'}' | b'|')) {
                        words.push(self.tokens[start].text);
                    }
                }
                Node::Words(words)
            }
        })
    }

    fn typed_number(&mut self) -> Option<Node<'t>> {
        let start = self.position;
        let text = self.peek_at(1).text;
        let value = self.ty().ok().and_then(|ty| self.literal(ty));
        if value.is_none() {
            self.position = start;
        }
        Some(Node::Constant(value?, text))
    }

    pub fn resolve(&mut self, node: &Node<'t>) -> Result<Node<'t>> {
        match node {
            Node::Reference(token) => self.elsewhere(self.definition(*token)?, Self::node),
            _ => Ok(node.clone()),
        }
    }

    /// The items of a tuple, or none for any other node.
    pub fn items(&mut self, node: &Node<'t>) -> Result<Rc<[Node<'t>]>> {
        Ok(if let Node::Tuple(items) = self.resolve(node)? { items } else { Rc::default() })
    }

    /// Converts a numbered node once for each role. A cycle is followed round once more, and then cut.
    pub fn convert(
        &mut self,
        node: &Node<'t>,
        role: &'static str,
        convert: impl FnOnce(&mut Self, &Node<'t>) -> Result<Option<Attr>>,
    ) -> Result<Option<Attr>> {
        let Node::Reference(token) = node else { return self.nested(|this| convert(this, node)) };
        let key = (token.text, role);
        let open = self.nodes.open.get(&key).copied().unwrap_or_default();
        if let Some((known, levels)) =
            self.nodes.converted.get(&key).copied().or((open > 1).then_some((None, 0)))
        {
            return self.reach(levels).map(|()| known);
        }
        self.nodes.open.insert(key, open + 1);
        let converted = self.measured(|this| this.nested(|this| convert(this, node)))?;
        self.nodes.open.insert(key, open);
        self.nodes.converted.insert(key, converted);
        Ok(converted.0)
    }

    pub fn new_identity(&mut self) -> Attr {
        self.nodes.distinct += 1;
        self.cx.attr(AttrData::Distinct(self.nodes.distinct, Attr::UNIT))
    }

    /// `None` unless each field is of its kind, and there if it is required.
    pub fn record(&self, def: &'static AttrDef, values: &[Option<Attr>]) -> Option<Attr> {
        let cx = self.cx;
        let fields = def.fields.iter().zip(values).map(|(field, &value)| {
            let value = field.in_record(cx, value.filter(|&attr| (field.kind.accepts)(cx, attr)));
            (value.is_some() || !matches!(field.presence, lowtide_ir::def::Presence::One)).then_some(value)
        });
        Some(cx.dialect_attr(def, &fields.collect::<Option<Vec<_>>>()?))
    }

    /// `None` unless every item converts.
    fn each(
        &mut self,
        items: &[Node<'t>],
        convert: fn(&mut Self, &Node<'t>) -> Result<Option<Attr>>,
    ) -> Result<Option<Attr>> {
        let converted = items.iter().map(|item| convert(self, item)).collect::<Result<Option<Vec<_>>>>()?;
        Ok(converted.filter(|items| !items.is_empty()).map(|items| self.cx.array(&items)))
    }

    fn scope_or_domain(&mut self, node: &Node<'t>, is_scope: bool) -> Result<Option<Attr>> {
        self.convert(node, if is_scope { "scope" } else { "domain" }, |this, node| {
            let cx = this.cx;
            let items = this.items(node)?;
            let id = items.first().and_then(|id| id.string(cx)).unwrap_or_else(|| this.new_identity());
            let description = items.get(1 + usize::from(is_scope)).and_then(|text| text.string(cx));
            if !is_scope {
                return Ok(this.record(AliasDomain::DEF, &[Some(id), description]));
            }
            let domain = items.get(1).map(|domain| this.scope_or_domain(domain, false)).transpose()?;
            Ok(this.record(AliasScope::DEF, &[Some(id), domain.flatten(), description]))
        })
    }

    pub fn scopes(&mut self, list: &Node<'t>) -> Result<Option<Attr>> {
        let items = self.items(list)?;
        self.each(&items, |this, scope| this.scope_or_domain(scope, true))
    }

    fn access_group(&mut self, node: &Node<'t>) -> Result<Option<Attr>> {
        self.convert(node, "group", |this, _| {
            Ok(Some(this.cx.dialect_attr(AccessGroup::DEF, &[Some(this.new_identity())])))
        })
    }

    fn tbaa(&mut self, node: &Node<'t>) -> Result<Option<Attr>> {
        self.convert(node, "tbaa", |this, node| {
            let cx = this.cx;
            let items = this.items(node)?;
            let offset = |node: &Node<'_>| node.number().map(|offset| cx.int(Type::I64, offset));
            Ok(match &items[..] {
                [id] => this.record(TbaaRoot::DEF, &[id.string(cx)]),
                [id @ Node::String(_), members @ ..] => {
                    let member = |pair: &[Node<'t>]| {
                        let fields =
                            [this.tbaa(&pair[0])?, pair.get(1).map_or(Some(cx.int(Type::I64, 0)), offset)];
                        Ok(this.record(TbaaMember::DEF, &fields))
                    };
                    let members = members.chunks(2).map(member).collect::<Result<Option<Vec<_>>>>()?;
                    this.record(TbaaType::DEF, &[id.string(cx), members.map(|members| cx.array(&members))])
                }
                [base, access, at, rest @ ..] => {
                    let is_constant = rest.first().and_then(Node::number) == Some(1);
                    let fields = [
                        this.tbaa(base)?,
                        this.tbaa(access)?,
                        offset(at),
                        Some(Attr::from_bool(is_constant)),
                    ];
                    this.record(TbaaTag::DEF, &fields)
                }
                _ => None,
            })
        })
    }

    fn loop_annotation(&mut self, node: &Node<'t>) -> Result<Option<Attr>> {
        self.convert(node, "loop", |this, node| {
            let cx = this.cx;
            let mut found = FxHashMap::default();
            for hint in this.items(node)?.iter().skip(1) {
                let items = this.items(hint)?;
                let [Node::String(name), arguments @ ..] = &items[..] else { continue };
                let name = name.strip_prefix("llvm.");
                let number = arguments.first().and_then(Node::number);
                if name == Some("loop.parallel_accesses") {
                    found.insert("parallelAccesses", this.each(arguments, Self::access_group)?);
                }
                for &(path, known, form) in LOOP_HINTS {
                    let value = match form {
                        Hint::MarkOr(other) if name == Some(other) => Some(Attr::FALSE),
                        _ if name != Some(known) => continue,
                        Hint::Mark | Hint::MarkOr(_) => Some(Attr::TRUE),
                        Hint::Number if path != "isVectorized" => {
                            number.map(|number| cx.int(Type::I32, number))
                        }
                        Hint::Followup => {
                            arguments.first().map(|next| this.loop_annotation(next)).transpose()?.flatten()
                        }
                        _ => number.map(|number| Attr::from_bool((number != 0) != (form == Hint::Negated))),
                    };
                    found.insert(path, value);
                }
            }
            Ok(this.gather_hints(llvm::LoopAnnotation::DEF, "", &found))
        })
    }

    fn gather_hints(
        &self,
        def: &'static AttrDef,
        prefix: &str,
        found: &FxHashMap<&str, Option<Attr>>,
    ) -> Option<Attr> {
        let field = |field: &lowtide_ir::def::PropDef| match field.kind.form {
            Form::Dialect(inner) => self.gather_hints(inner, &format!("{}.", field.label), found),
            _ => *found.get(&*format!("{prefix}{}", field.label))?,
        };
        let fields: Vec<_> = def.fields.iter().map(field).collect();
        self.record(def, &fields).filter(|_| fields.iter().any(Option::is_some))
    }

    /// `, !kind node` after an instruction or a global.
    pub fn attachments(&mut self, op: &mut Instruction<'t>, loc: &mut Loc) -> Result<()> {
        while self.at(b',') && self.peek_at(1).kind == Kind::Name(b'!') {
            self.advance();
            self.attachment(op, loc)?;
        }
        Ok(())
    }

    pub fn function_attachments(&mut self, op: &mut Instruction<'t>, loc: &mut Loc) -> Result<()> {
        while self.peek().kind == Kind::Name(b'!') {
            self.attachment(op, loc)?;
        }
        Ok(())
    }

    fn attachment(&mut self, op: &mut Instruction<'t>, loc: &mut Loc) -> Result<()> {
        let cx = self.cx;
        let token = self.advance();
        let node = self.node()?;
        let kind = token.text;
        if kind == "dbg" {
            return self.attach_debug_info(op, loc, &node);
        }
        let items = self.items(&node)?;
        let numbers: Vec<_> = items.iter().filter_map(Node::number).collect();
        match kind {
            "tbaa" => op.set(
                "tbaa",
                self.each(&[node], Self::tbaa)?
                    .filter(|&tags| <llvm::TbaaTags as lowtide_ir::def::PropType>::read(cx, tags).is_some()),
            ),
            "alias.scope" => op.set("alias_scopes", self.scopes(&node)?),
            "noalias" => op.set("noalias_scopes", self.scopes(&node)?),
            "llvm.access.group" if items.is_empty() => {
                op.set("access_groups", self.each(&[node], Self::access_group)?)
            }
            "llvm.access.group" => op.set("access_groups", self.each(&items, Self::access_group)?),
            "llvm.loop" => op.set("loop_annotation", self.loop_annotation(&node)?),
            "nontemporal" => op.set("nontemporal", Attr::UNIT),
            "invariant.load" => op.set("invariant", Attr::UNIT),
            "invariant.group" => op.set("invariantGroup", Attr::UNIT),
            "dereferenceable" | "dereferenceable_or_null" => {
                let fields = [
                    numbers.first().map(|&bytes| cx.int(Type::I64, bytes)),
                    Some(Attr::from_bool(kind.ends_with("null"))),
                ];
                op.set("dereferenceable", self.record(llvm::Dereferenceable::DEF, &fields));
            }
            "prof" => {
                op.set(
                    "branch_weights",
                    cx.dense_array(
                        Type::I32,
                        &numbers.iter().map(|&weight| (weight as i32).into()).collect::<Vec<_>>(),
                    ),
                );
                op.set("function_entry_count", numbers.first().map(|&count| cx.int(Type::I64, count)));
            }
            "reqd_work_group_size" | "work_group_size_hint" => {
                op.set(kind, cx.dense_array(Type::I32, &numbers))
            }
            "mmra" => op.attrs.extend(self.mmra(&items)?.map(|tags| (cx.name("llvm.mmra"), tags))),
            _ if DROPPED_HINTS.contains(&kind) => {}
            _ => match ROCDL_MARKS.iter().find(|mark| mark.1 == kind) {
                Some(mark) => op.attrs.push((cx.name(mark.0), Attr::UNIT)),
                None => self.keep_metadata(op, token, &node)?,
            },
        }
        Ok(())
    }

    /// One tag, which is a pair of strings, or a list of them.
    fn mmra(&mut self, items: &[Node<'t>]) -> Result<Option<Attr>> {
        let cx = self.cx;
        if let [prefix @ Node::String(_), suffix] = items {
            return Ok(self.record(llvm::MmraTag::DEF, &[prefix.string(cx), suffix.string(cx)]));
        }
        self.each(items, |this, tag| this.items(tag).and_then(|items| this.nested(|this| this.mmra(&items))))
    }

    /// Keeps metadata that no property stands for, if it is a list of numbers and strings.
    fn keep_metadata(&mut self, op: &mut Instruction<'t>, kind: Token<'t>, node: &Node<'t>) -> Result<()> {
        let cx = self.cx;
        let constant = |item: &Node<'_>| {
            if let Node::Constant(value, _) = item { Some(*value) } else { item.string(cx) }
        };
        let values = match self.resolve(node)? {
            Node::Tuple(items) => items.iter().map(constant).collect::<Option<Vec<_>>>(),
            _ => None,
        };
        let Some(values) = values else { bail!(kind.loc, "the metadata '!{}' is not supported", kind.text) };
        let name = cx.name([OTHER_METADATA.as_bytes(), &unescape(kind.text)].concat());
        op.attrs.retain(|earlier| earlier.0 != name);
        op.attrs.push((name, cx.array(&values)));
        Ok(())
    }
}
