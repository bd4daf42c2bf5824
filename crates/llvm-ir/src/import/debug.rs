//! Reading debug info. Nodes that the dialect lacks, such as enumerators and template parameters, are left out.

use lowtide_ir::def::{Form, PropDef, PropType};
use lowtide_ir::{Attr, FilePosition, Loc, Location, OpDef, Result, Type};
use lowtide_targets::llvm::{self, DiCompositeType, DiExpression, DiFile, DiSubprogram};

use super::Importer;
use super::body::Instruction;
use super::metadata::Node;
use super::tokens::Kind;
use crate::debug_nodes::{DEBUG_NODES, EMISSION_KINDS, field, flag_prefix};

const ROLE: &str = "debug";

fn find<'n, 't>(fields: &'n [(&'t str, Node<'t>)], name: &str) -> Option<&'n Node<'t>> {
    fields.iter().find(|field| field.0 == name).map(|field| &field.1)
}

impl<'t> Importer<'t> {
    fn debug_node(&mut self, node: &Node<'t>) -> Result<Option<Attr>> {
        let is_open =
            matches!(node, Node::Reference(token) if self.nodes.open.get(&(token.text, ROLE)) > Some(&0));
        if is_open
            && let Node::Special(kind @ ("DICompositeType" | "DISubprogram"), fields) = self.resolve(node)?
        {
            // Inside itself a type is only declared, and debuggers find it by its name.
            let mut declaration: Vec<_> =
                fields.iter().filter(|field| matches!(field.0, "tag" | "name")).cloned().collect();
            declaration.push(("flags", Node::Words(vec!["DIFlagFwdDecl"])));
            return if kind == "DISubprogram" { Ok(None) } else { self.special(kind, &declaration) };
        }
        self.convert(node, ROLE, |this, node| match this.resolve(node)? {
            Node::Special(kind, fields) => this.special(kind, &fields),
            _ => Ok(None),
        })
    }

    fn special(&mut self, name: &str, fields: &[(&'t str, Node<'t>)]) -> Result<Option<Attr>> {
        let cx = self.cx;
        if name == "DIExpression" {
            let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            let is_operation = |item: Attr| {
                item.as_str(cx).is_some_and(|word| word.starts_with(b"DW_OP_") && word.iter().all(is_name))
            };
            let is_encoding = |item| (llvm::Encoding::KIND.accepts)(cx, item);
            let item = |(_, item): &(_, Node<'_>)| {
                let word =
                    || Some(cx.string(item.word()?)).filter(|&word| is_operation(word) || is_encoding(word));
                item.number().map(|number| cx.int(Type::I64, number)).or_else(word)
            };
            let items = fields
                .iter()
                .map(item)
                .collect::<Option<Vec<_>>>()
                .filter(|items| items.first().is_none_or(|&first| is_operation(first)));
            return Ok(
                items.map(|items| DiExpression::build(cx).set(DiExpression::SLOT.items, &items).finish())
            );
        }
        let Some(kind) = DEBUG_NODES.iter().find(|kind| kind.name == name) else { return Ok(None) };
        let is_declaration = kind.def == DiSubprogram::DEF && find(fields, "unit").is_none();
        let mut values = Vec::new();
        for def in kind.def.fields {
            let name = kind.field_name(def.label).filter(|&name| name != "retainedNodes");
            let value = match name.and_then(|name| Some((name, find(fields, name)?))) {
                Some((name, node)) => self.debug_field(def, name, node)?,
                None => match (def.label, def.kind.form) {
                    ("id", _) if !is_declaration => Some(self.new_identity()),
                    ("tag", _) if kind.def != DiCompositeType::DEF => Some(cx.string("DW_TAG_base_type")),
                    ("emissionKind", _) => Some(cx.string("None")),
                    ("exportSymbols", _) => Some(Attr::FALSE),
                    (_, Form::Number(ty)) if def.label != "dwarfAddressSpace" => Some(cx.int(ty, 0)),
                    _ => None,
                },
            };
            values.push(value);
        }
        Ok(self.record(kind.def, &values))
    }

    fn debug_field(&mut self, def: &PropDef, name: &str, node: &Node<'t>) -> Result<Option<Attr>> {
        let cx = self.cx;
        Ok(match (node, def.kind.form) {
            (Node::String(_), _) => node.string(cx),
            (Node::Words(words), Form::Keyword) => {
                let own = |word: &&'t str| {
                    EMISSION_KINDS.iter().find(|kind| kind.1 == *word).map_or(*word, |kind| kind.0)
                };
                let words = words
                    .iter()
                    .map(own)
                    .filter_map(|word| word.strip_prefix(flag_prefix(name).unwrap_or_default()));
                let known: Vec<_> = words.filter(|word| (def.kind.accepts)(cx, cx.string(word))).collect();
                Some(cx.string(known.join("|")))
            }
            (Node::Constant(value, _), _) => Some(*value),
            (Node::Words(_), Form::Number(ty)) => node.number().map(|number| cx.int(ty, number)),
            (Node::Words(_), _) => match node.word() {
                Some(word @ ("true" | "false")) => Some(Attr::from_bool(word == "true")),
                _ => node.number().map(|number| cx.int(Type::I64, number)),
            },
            (_, Form::Several(_)) => {
                // A missing type still takes its place in a signature.
                let missing = (name == "types").then(|| cx.dialect_attr(&llvm::DI_NULL_TYPE, &[]));
                let items =
                    self.items(node)?.iter().map(|item| self.debug_node(item)).collect::<Result<Vec<_>>>()?;
                let items: Vec<_> = items.into_iter().filter_map(|item| item.or(missing)).collect();
                (!items.is_empty()).then(|| cx.array(&items))
            }
            _ => self.debug_node(node)?,
        })
    }

    fn in_scope(&self, scope: Attr, line: Option<i64>, column: Option<i64>) -> Attr {
        let cx = self.cx;
        let mut scopes = std::iter::successors(Some(scope), |&scope| field(cx, scope, "scope"));
        let file = scopes.find_map(|scope| DiFile::of(cx, field(cx, scope, "file")?));
        let file = file.map_or(cx.name(""), |file| match (&cx[file.directory()], &cx[file.name()]) {
            (folder, name) if folder.is_empty() || folder == "." || name.starts_with(b"/") => file.name(),
            (folder, name) => cx.name([folder.strip_suffix(b"/").unwrap_or(folder), b"/", name].concat()),
        });
        let start = FilePosition {
            file,
            line: line.unwrap_or_default() as u32,
            column: column.unwrap_or_default() as u32,
        };
        cx.location(Location::Fused {
            parts: [cx.location(Location::File { start, end: None })][..].into(),
            metadata: Some(scope),
        })
    }

    fn location(&mut self, node: &Node<'t>) -> Result<Option<Attr>> {
        self.convert(node, "location", |this, node| {
            let Node::Special("DILocation", fields) = this.resolve(node)? else { return Ok(None) };
            let Some(scope) =
                find(&fields, "scope").map(|scope| this.debug_node(scope)).transpose()?.flatten()
            else {
                return Ok(None);
            };
            let [line, column] = ["line", "column"].map(|name| find(&fields, name)?.number());
            let callee = this.in_scope(scope, line, column);
            let caller = find(&fields, "inlinedAt").map(|call| this.location(call)).transpose()?.flatten();
            Ok(Some(caller.map_or(callee, |caller| this.cx.location(Location::CallSite { callee, caller }))))
        })
    }

    pub fn attach_debug_info(
        &mut self,
        op: &mut Instruction<'t>,
        loc: &mut Loc,
        node: &Node<'t>,
    ) -> Result<()> {
        let cx = self.cx;
        if op.def == llvm::Global::def() {
            let variable =
                self.debug_node(node)?.filter(|&node| llvm::DiGlobalExpression::of(cx, node).is_some());
            let earlier = op.props[lowtide_ir::Slot::from(llvm::Global::SLOT.dbg_exprs).index()]
                .and_then(|list| list.as_array(cx));
            op.set(
                "dbg_exprs",
                variable.map(|variable| cx.array(&[earlier.unwrap_or_default(), &[variable]].concat())),
            );
        } else if op.def == llvm::Func::def() {
            let subprogram = self.debug_node(node)?.and_then(|node| DiSubprogram::of(cx, node));
            loc.written =
                subprogram.map(|subprogram| self.in_scope(subprogram.attr(), Some(subprogram.line()), None));
        } else {
            loc.written = self.location(node)?;
        }
        Ok(())
    }

    /// Whether a record comes next, or the call that stood for one before LLVM 19.
    pub fn at_debug_record(&mut self) -> bool {
        let is_call = |ahead: usize| {
            let callee = self.peek_at(ahead + 2);
            self.peek_at(ahead).text == "call"
                && callee.kind == Kind::Name(b'@')
                && callee.text.starts_with("llvm.dbg.")
        };
        let ahead = [0, 1].into_iter().find(|&ahead| is_call(ahead));
        self.position += ahead.map_or(0, |ahead| ahead + 2);
        ahead.is_some() || self.peek().kind == Kind::Name(b'#')
    }

    /// `#dbg_value(i32 %x, !variable, !DIExpression(), !location)`, or the call from its callee on. Other kinds of
    /// record are left out.
    pub fn debug_record(&mut self, loc: &mut Loc) -> Result<Option<Instruction<'t>>> {
        let token = self.advance();
        let is_call = token.kind == Kind::Name(b'@');
        let kind = token.text.strip_prefix("llvm.").map_or(token.text.into(), |name| name.replace('.', "_"));
        let def =
            [&llvm::DBG_VALUE, &llvm::DBG_DECLARE].into_iter().find(|def| def.row::<&str>() == Some(&&*kind));
        let first = self.peek_at(1 + usize::from(is_call));
        let has_one_value = !matches!(first.kind, Kind::Name(b'!') | Kind::Punctuation(b'!'));
        let record = match def.filter(|_| has_one_value) {
            Some(def) => self.parenthesized(|this| this.variable_record(def, loc))?,
            None => {
                self.skip();
                None
            }
        };
        // A call may have a group of attributes, which the next record must not be taken for.
        let is_group = self.peek().kind == Kind::Name(b'#') && !self.peek().text.starts_with("dbg");
        self.position += usize::from(is_group);
        Ok(record)
    }

    fn variable_record(&mut self, def: &'static OpDef, loc: &mut Loc) -> Result<Option<Instruction<'t>>> {
        let is_call = self.eat_word("metadata");
        let value = self.typed_value()?;
        let mut next = || {
            self.expect(b',')?;
            self.eat_word("metadata");
            self.node()
        };
        let variable = next()?;
        let steps = next()?;
        if !is_call {
            let place = next()?;
            loc.written = self.location(&place)?;
        }
        let op = Instruction::new(def, [value], None).with("locationExpr", self.debug_node(&steps)?);
        Ok(self.debug_node(&variable)?.map(|variable| op.with("varInfo", variable)))
    }
}
