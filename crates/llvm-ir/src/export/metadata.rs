//! Metadata: what an instruction has attached, and the nodes that the module numbers and lists at its end.

use std::fmt::Write;

use lowtide_ir::{Attr, AttrData, Context, Op, Result, bail};
use lowtide_targets::llvm::{
    self, AccessGroup, AliasDomain, AliasScope, MmraTag, TbaaMember, TbaaRoot, TbaaTag, TbaaType,
};
use rustc_hash::FxHashMap;

use super::TRANSLATIONS;
use super::module::Shared;
use super::writer::{Typed, Writer, quoted};
use crate::keywords::OTHER_METADATA;

/// Something whose number depends on the rest of the module.
pub enum Hole {
    /// A node that refers to no other.
    Text(String),
    /// The node for an attribute. An array stands for the list of the nodes for its items.
    Node(Attr),
    /// The location of an instruction in the function with this scope, with `, !dbg` unless it is an operand.
    Location { loc: lowtide_ir::Loc, function: Attr, is_operand: bool },
    /// ` #0`, for the attributes in this text.
    Attributes(String),
}

impl Hole {
    pub fn empty() -> Self {
        Self::Text("!{}".into())
    }
}

/// One node stands for itself, and several for the list of them.
fn one_or_list(cx: &Context, items: &[Attr]) -> Option<Hole> {
    Some(Hole::Node(if items.len() > 1 { cx.array(items) } else { *items.first()? }))
}

pub fn attach_mmra(w: &mut Writer<'_>, name: &[u8], value: Attr) {
    if name == b"llvm.mmra" {
        emit!(w, one_or_list(w.cx, value.as_array(w.cx).unwrap_or(&[value])).map(|node| (", !mmra ", node)));
    }
}

/// The kind of metadata that a property stands for, and its node.
fn attachment(cx: &Context, label: &str, value: Attr) -> Option<(&'static str, Hole)> {
    let items = || value.as_array(cx).filter(|items| !items.is_empty());
    Some(match label {
        "nontemporal" => ("nontemporal", Hole::Text("!{i32 1}".into())),
        "invariant" => ("invariant.load", Hole::empty()),
        "noundef" => ("noundef", Hole::empty()),
        "ignore_denormal_mode" => ("amdgpu.ignore.denormal.mode", Hole::empty()),
        "invariantGroup" => ("invariant.group", Hole::empty()),
        "alias_scopes" => ("alias.scope", items().and(Some(Hole::Node(value)))?),
        "noalias_scopes" => ("noalias", items().and(Some(Hole::Node(value)))?),
        "access_groups" => ("llvm.access.group", one_or_list(cx, items()?)?),
        // LLVM has room for one tag only, and having none is always safe.
        "tbaa" => ("tbaa", one_or_list(cx, items().filter(|tags| tags.len() == 1)?)?),
        "loop_annotation" => ("llvm.loop", Hole::Node(value)),
        "dereferenceable" => {
            let promise = llvm::Dereferenceable::of(cx, value)?;
            let kind = if promise.may_be_null() { "dereferenceable_or_null" } else { "dereferenceable" };
            (kind, Hole::Text(format!("!{{i64 {}}}", promise.bytes())))
        }
        "branch_weights" => {
            let weights =
                value.as_dense_array(cx, lowtide_ir::Type::I32).filter(|weights| !weights.is_empty())?;
            let weights: String = weights.iter().map(|weight| format!(", i32 {weight}")).collect();
            ("prof", Hole::Text(format!("!{{!\"branch_weights\"{weights}}}")))
        }
        _ => return None,
    })
}

impl Writer<'_> {
    /// Ends an instruction that is only a step on the way to that of `op`.
    #[inline]
    pub fn end_plain(&mut self, op: Op<'_>) {
        self.attach_location(op);
        self.out.push('\n');
    }

    #[inline]
    fn attach_location(&mut self, op: Op<'_>) {
        emit!(
            self,
            self.flow.subprogram.map(|function| Hole::Location {
                loc: op.loc(),
                function,
                is_operand: false
            })
        );
    }

    /// Ends the instruction that stands for `op`.
    #[inline]
    pub fn end(&mut self, op: Op<'_>) {
        self.attach_location(op);
        for (prop, value) in op.def().props.iter().zip(op.props()) {
            if let Some((kind, node)) = value.and_then(|value| attachment(op.cx, prop.label, value)) {
                emit!(self, ", !", kind, " ", node);
            }
        }
        for &(name, value) in op.attrs() {
            TRANSLATIONS.iter().for_each(|dialect| (dialect.attachment)(self, &op.cx[name], value));
        }
        self.other_metadata(op, ", !");
        self.out.push('\n');
    }

    /// Attaches the metadata that import had no property for, each after `start`.
    #[inline]
    pub fn other_metadata(&mut self, op: Op<'_>, start: &str) {
        let cx = op.cx;
        for &(name, value) in op.attrs() {
            let Some(kind) = cx[name].strip_prefix(OTHER_METADATA.as_bytes()) else { continue };
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
            let mut item = |&item: &Attr| match cx[item] {
                AttrData::String(text) => Some(string(&cx[text])),
                AttrData::Int(ty, _) | AttrData::Float(ty, _) => {
                    let number = Typed(ty, self.attribute(ty, item));
                    Some(self.capture(|w| emit!(w, number)))
                }
                _ => None,
            };
            let items =
                value.as_array(cx).and_then(|items| items.iter().map(&mut item).collect::<Option<Vec<_>>>());
            match items
                .filter(|_| kind.first().is_some_and(u8::is_ascii_alphabetic) && kind.iter().all(is_plain))
            {
                Some(items) => {
                    emit!(self, start, &*String::from_utf8_lossy(kind), " ", Hole::Text(tuple(items)))
                }
                None => self
                    .fail(format_args!("has '{}', which is no named list of numbers and strings", &cx[name])),
            }
        }
    }
}

pub struct Metadata<'a> {
    pub cx: &'a Context,
    pub module: &'a Shared<'a>,
    pub debug: super::debug::DebugInfo,
    pub nodes: Vec<String>,
    by_text: FxHashMap<String, usize>,
    pub by_attr: FxHashMap<Attr, usize>,
    groups: Vec<String>,
    groups_by_text: FxHashMap<String, usize>,
}

/// `!"text"`
pub fn string(bytes: &[u8]) -> String {
    format!("!{}", quoted(bytes))
}

/// The name of a list or of a kind of metadata, with what LLVM does not allow there escaped.
pub fn metadata_name(name: &[u8]) -> String {
    let spell = |(position, &byte): (usize, &u8)| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'$' | b'.' | b'_' => char::from(byte).to_string(),
        b'0'..=b'9' if position > 0 => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    name.iter().enumerate().map(spell).collect()
}

pub fn tuple(parts: impl IntoIterator<Item = String>) -> String {
    format!("!{{{}}}", parts.into_iter().collect::<Vec<_>>().join(", "))
}

impl<'a> Metadata<'a> {
    pub fn new(module: &'a Shared<'a>) -> Self {
        let mut this = Self {
            cx: module.op.cx,
            module,
            debug: Default::default(),
            nodes: Default::default(),
            by_text: Default::default(),
            by_attr: Default::default(),
            groups: Default::default(),
            groups_by_text: Default::default(),
        };
        this.find_global_variables();
        this
    }

    pub fn fill(&mut self, hole: Hole, out: &mut String) -> Result<()> {
        match hole {
            Hole::Text(text) => out.push_str(&self.unique(text)),
            Hole::Node(attr) => out.push_str(&self.node(attr)?),
            Hole::Location { loc, function, is_operand } => {
                out.extend([if is_operand { "" } else { ", !dbg " }, &self.location(loc, function)?])
            }
            Hole::Attributes(text) => {
                let number = *self.groups_by_text.entry(text).or_insert_with_key(|text| {
                    self.groups.push(text.clone());
                    self.groups.len() - 1
                });
                let _ = write!(out, " #{number}");
            }
        }
        Ok(())
    }

    pub fn number(&mut self, text: String) -> usize {
        *self.by_text.entry(text).or_insert_with_key(|text| {
            self.nodes.push(text.clone());
            self.nodes.len() - 1
        })
    }

    /// The name of the node with this text.
    pub fn unique(&mut self, text: String) -> String {
        format!("!{}", self.number(text))
    }

    /// Numbers the node for an attribute ahead of its text, which may refer to it.
    pub fn reserve(&mut self, attr: Attr) -> usize {
        self.by_attr.insert(attr, self.nodes.len());
        self.nodes.push(String::new());
        self.nodes.len() - 1
    }

    /// A node that is equal to no other. `text` is given its name.
    pub fn distinct(
        &mut self,
        attr: Attr,
        text: impl FnOnce(&mut Self, String) -> Result<String>,
    ) -> Result<usize> {
        let number = self.reserve(attr);
        self.nodes[number] = format!("distinct {}", text(self, format!("!{number}"))?);
        Ok(number)
    }

    /// The name of the node for an attribute.
    pub fn node(&mut self, attr: Attr) -> Result<String> {
        if attr.as_dialect(self.cx, &llvm::DI_NULL_TYPE).is_some() {
            return Ok("null".into());
        }
        if let Some(leaf) = self.leaf(attr)? {
            return Ok(leaf);
        }
        let number = match self.by_attr.get(&attr) {
            Some(&number) => number,
            None => self.new_node(attr)?,
        };
        self.by_attr.insert(attr, number);
        Ok(format!("!{number}"))
    }

    /// A string or a constant, which is written in place and has no number.
    fn leaf(&self, attr: Attr) -> Result<Option<String>> {
        let cx = self.cx;
        let pointer = |space: i64| format!("ptr addrspace({space})");
        Ok(Some(if let Some(text) = llvm::MdString::of(cx, attr) {
            string(&cx[text.text()])
        } else if let Some(&AttrData::Int(ty, ref number)) =
            llvm::MdConstant::of(cx, attr).map(|constant| &cx[constant.value()])
        {
            format!("i{} {number}", ty.bit_width(cx).unwrap_or(64))
        } else if let Some(global) = llvm::MdGlobal::of(cx, attr) {
            let Some(space) = self.module.symbols.get(global.symbol()).and_then(llvm::symbol_space) else {
                bail!(
                    self.module.op,
                    "has metadata that refers to '@{}', which is not here",
                    &cx[global.symbol()]
                );
            };
            format!("{} @{}", pointer(space.into()), quoted(&cx[global.symbol()]))
        } else if let Some(null) = llvm::MdNull::of(cx, attr) {
            format!("{} null", pointer(null.space()))
        } else if let Some(cast) = llvm::MdCast::of(cx, attr) {
            let to = pointer(cast.space());
            format!("{to} addrspacecast ({} to {to})", self.leaf(cast.address())?.unwrap_or_default())
        } else {
            return Ok(None);
        }))
    }

    fn new_node(&mut self, attr: Attr) -> Result<usize> {
        let cx = self.cx;
        let text = |name: lowtide_ir::Name| string(&cx[name]);
        let parts: Vec<String> = if let AttrData::Array(items) = &cx[attr] {
            items.iter().map(|&item| self.node(item)).collect::<Result<_>>()?
        } else if let Some(node) = llvm::MdNode::of(cx, attr) {
            node.operands().iter().map(|&operand| self.node(operand)).collect::<Result<_>>()?
        } else if let Some(domain) = AliasDomain::of(cx, attr) {
            return self.identified(attr, domain.id(), Vec::from_iter(domain.description().map(text)));
        } else if let Some(scope) = AliasScope::of(cx, attr) {
            let rest = [self.node(scope.domain().attr())?].into_iter().chain(scope.description().map(text));
            return self.identified(attr, scope.id(), rest.collect());
        } else if AccessGroup::of(cx, attr).is_some() {
            return self.distinct(attr, |_, _| Ok(tuple([])));
        } else if let Some(root) = TbaaRoot::of(cx, attr) {
            let Some(id) = root.id() else { return self.distinct(attr, |_, itself| Ok(tuple([itself]))) };
            vec![text(id)]
        } else if let Some(ty) = TbaaType::of(cx, attr) {
            let mut parts = vec![text(ty.id())];
            for member in ty.members().iter().filter_map(|&member| TbaaMember::of(cx, member)) {
                parts.extend([self.node(member.node())?, format!("i64 {}", member.offset())]);
            }
            parts
        } else if let Some(tag) = TbaaTag::of(cx, attr) {
            let parts = [
                self.node(tag.base_type().attr())?,
                self.node(tag.access_type().attr())?,
                format!("i64 {}", tag.offset()),
            ];
            parts.into_iter().chain(tag.constant().then(|| "i64 1".into())).collect()
        } else if let Some(tag) = MmraTag::of(cx, attr) {
            vec![text(tag.prefix()), text(tag.suffix())]
        } else if let Some(annotation) = llvm::LoopAnnotation::of(cx, attr) {
            return self.distinct(attr, |this, itself| {
                Ok(tuple([itself].into_iter().chain(this.loop_hints(annotation)?)))
            });
        } else if let Some(number) = self.debug_node(attr)? {
            return Ok(number);
        } else {
            bail!(self.module.op, "holds {}, which has no meaning as LLVM metadata", attr.show(cx));
        };
        Ok(self.number(tuple(parts)))
    }

    /// A node that starts with a string, or else with itself.
    fn identified(&mut self, attr: Attr, id: Attr, rest: Vec<String>) -> Result<usize> {
        match id.as_str(self.cx) {
            Some(id) => Ok(self.number(tuple([string(id)].into_iter().chain(rest)))),
            None => self.distinct(attr, |_, itself| Ok(tuple([itself].into_iter().chain(rest)))),
        }
    }

    /// Writes the attribute groups, the named lists and the nodes.
    pub fn finish(mut self, out: &mut String) -> Result<()> {
        let mut spelt_out = Vec::new();
        for list in self
            .module
            .op
            .children()
            .filter(|&op| self.module.includes(op))
            .filter_map(Op::to::<llvm::NamedMetadata>)
        {
            let nodes = list.nodes().iter().map(|&node| self.node(node)).collect::<Result<Vec<_>>>()?;
            spelt_out.push((metadata_name(&self.cx[list.list()]), nodes));
        }
        let lists =
            self.named_lists()?.into_iter().map(|(name, nodes)| (name.to_owned(), nodes)).chain(spelt_out);
        out.push('\n');
        for (number, text) in self.groups.iter().enumerate() {
            let _ = writeln!(out, "attributes #{number} = {{ {text} }}");
        }
        if !self.groups.is_empty() {
            out.push('\n');
        }
        for (name, nodes) in lists.filter(|list| !list.1.is_empty()) {
            let _ = writeln!(out, "!{name} = {}", tuple(nodes));
        }
        out.push('\n');
        for (number, text) in self.nodes.iter().enumerate() {
            let _ = writeln!(out, "!{number} = {text}");
        }
        Ok(())
    }
}
