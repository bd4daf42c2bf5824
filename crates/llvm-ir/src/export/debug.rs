//! Debug info as metadata: its nodes, the locations of instructions, and the records for variables.

use lowtide_ir::def::{Form, PropDef};
use lowtide_ir::{Attr, AttrData, ByteSlice, Context, Loc, Location, Op, Result};
use lowtide_targets::llvm::{self, DiCompileUnit, DiExpression, DiSubprogram};
use rustc_hash::FxHashMap;

use super::metadata::{Hole, Metadata, string, tuple};
use super::writer::{Writer, quoted};
use super::{Rules, rules};
use crate::debug_nodes::{DEBUG_NODES, DebugNodeKind, EMISSION_KINDS, field, flag_prefix};

/// A location, the scope that it is in unless it names one, and the call that it was inlined at.
type Place = (Attr, Option<Attr>, Option<usize>);

#[derive(Default)]
pub struct DebugInfo {
    pub units: Vec<String>,
    locations: FxHashMap<Place, Option<usize>>,
    /// The global variables of each compile unit.
    globals: FxHashMap<Attr, Vec<Attr>>,
}

pub static RULES: Rules = rules![llvm::DebugVariable => variable, llvm::DebugLabel => label];

/// A node, and then the scopes around it up to its compile unit.
fn scopes(cx: &Context, node: Attr) -> impl Iterator<Item = Attr> {
    std::iter::successors(Some(node), |&node| {
        ["compileUnit", "scope", "var"].iter().find_map(|label| field(cx, node, label))
    })
}

/// What tells a function's scope from all others, for a node inside it.
fn function_of(cx: &Context, node: Attr) -> Option<Attr> {
    let subprogram = scopes(cx, node).find_map(|scope| DiSubprogram::of(cx, scope))?;
    Some(subprogram.recursion().or(subprogram.id()).unwrap_or(subprogram.attr()))
}

pub fn is_definition(cx: &Context, subprogram: DiSubprogram<'_>) -> bool {
    subprogram.flags().is_some_and(|flags| cx[flags].contains_str("Definition"))
}

/// A fragment of a fragment is written as one, since LLVM allows no more.
fn expression(cx: &Context, items: &[Attr]) -> String {
    let text = |item: &Attr| {
        item.as_str(cx)
            .map_or_else(|| (item.as_int(cx).unwrap_or_default() as u64).to_string(), |word| word.to_string())
    };
    let mut parts = Vec::new();
    let mut fragment = None::<(i64, String)>;
    for operation in llvm::operations(cx, items) {
        match operation {
            [word, offset, size] if text(word) == "DW_OP_LLVM_fragment" => {
                let (start, _) = fragment.get_or_insert((0, text(size)));
                *start = start.wrapping_add(offset.as_int(cx).unwrap_or_default());
            }
            _ => parts.extend(operation.iter().map(text)),
        }
    }
    parts.extend(fragment.map(|(offset, size)| format!("DW_OP_LLVM_fragment, {offset}, {size}")));
    format!("!DIExpression({})", parts.join(", "))
}

fn variable<'a>(w: &mut Writer<'a>, op: llvm::DebugVariable<'a>) -> Result<()> {
    let is_kept = op.variable().ty().is_some() || !w.module.options.drops_untyped_variables;
    if is_kept && let Some(location) = w.record_location(*op, op.variable().attr()) {
        emit!(w, "    #", *op.row(), "(", op.value(), ", ", Hole::Node(op.variable().attr()));
        emit!(w, ", ", &expression(op.cx, op.steps()), ", ", location, ")\n");
    }
    Ok(())
}

fn label<'a>(w: &mut Writer<'a>, op: llvm::DebugLabel<'a>) -> Result<()> {
    if let Some(location) = w.record_location(*op, op.label().attr()) {
        emit!(w, "    #dbg_label(", Hole::Node(op.label().attr()), ", ", location, ")\n");
    }
    Ok(())
}

impl Writer<'_> {
    /// A record is left out if its location is not in the function that its variable belongs to.
    fn record_location(&self, op: Op<'_>, node: Attr) -> Option<Hole> {
        let cx = self.cx;
        let function = self.flow.subprogram?;
        let mut loc = op.loc().written;
        let mut scope = None;
        let mut is_inlined = false;
        while let Some(location) = loc.and_then(|loc| loc.as_location(cx)) {
            loc = match location {
                Location::Named { child, .. } => *child,
                Location::CallSite { callee, .. } => {
                    (scope, is_inlined) = (None, true);
                    Some(*callee)
                }
                Location::Fused { parts, metadata } => {
                    scope = metadata.filter(|&scope| function_of(cx, scope).is_some()).or(scope);
                    parts.first().copied()
                }
                _ => None,
            };
        }
        let owner = scope.filter(|_| is_inlined).unwrap_or(function);
        (function_of(cx, node) == function_of(cx, owner)).then_some(Hole::Location {
            loc: op.loc(),
            function,
            is_operand: true,
        })
    }
}

impl Metadata<'_> {
    pub fn find_global_variables(&mut self) {
        let cx = self.cx;
        let module = self.module;
        let globals =
            module.op.children().filter(|&op| module.includes(op)).filter_map(Op::to::<llvm::Global>);
        for &variable in globals.flat_map(|global| global.dbg_exprs().unwrap_or_default()) {
            if let Some(unit) = scopes(cx, variable).find(|&scope| DiCompileUnit::of(cx, scope).is_some()) {
                self.debug.globals.entry(unit).or_default().push(variable);
            }
        }
    }

    /// LLVM wants a location on every call in a function with debug info, so an unknown one is line 0.
    pub fn location(&mut self, loc: Loc, function: Attr) -> Result<String> {
        let number = match self.place((loc.to_attr(self.cx), Some(function), None), function)? {
            Some(number) => number,
            None => self.line(0, 0, function, None)?,
        };
        Ok(format!("!{number}"))
    }

    fn line(&mut self, line: u32, column: u32, scope: Attr, inlined_at: Option<usize>) -> Result<usize> {
        let scope = self.node(scope)?;
        let column = u16::try_from(column).unwrap_or_default();
        let inlined_at = inlined_at.map(|call| format!(", inlinedAt: !{call}")).unwrap_or_default();
        Ok(self.number(format!("!DILocation(line: {line}, column: {column}, scope: {scope}{inlined_at})")))
    }

    pub fn place(
        &mut self,
        place @ (loc, scope, inlined_at): Place,
        function: Attr,
    ) -> Result<Option<usize>> {
        if let Some(&known) = self.debug.locations.get(&place) {
            return Ok(known);
        }
        let cx = self.cx;
        let number = match loc.as_location(cx) {
            Some(Location::File { start, .. }) => {
                scope.map(|scope| self.line(start.line, start.column, scope, inlined_at)).transpose()?
            }
            Some(&Location::Named { child: Some(child), .. }) => {
                self.place((child, scope, inlined_at), function)?
            }
            Some(&Location::CallSite { callee, caller }) => {
                match self.place((caller, scope, inlined_at), function)? {
                    Some(call) => self.place((callee, None, Some(call)), function)?.or(Some(call)),
                    None => inlined_at,
                }
            }
            Some(Location::Fused { parts, metadata }) => {
                // Only inlined code may be in the scope of another function.
                let owner = metadata.and_then(|scope| function_of(cx, scope));
                let is_valid =
                    owner.is_some() && (inlined_at.is_some() || owner == function_of(cx, function));
                let scope = metadata.filter(|_| is_valid).or(scope);
                let mut places = parts.iter().map(|&part| self.place((part, scope, inlined_at), function));
                places.find_map(Result::transpose).transpose()?
            }
            _ => None,
        };
        self.debug.locations.insert(place, number);
        Ok(number)
    }

    /// The number of the node for a debug attribute, or `None` if it is none.
    pub fn debug_node(&mut self, attr: Attr) -> Result<Option<usize>> {
        let cx = self.cx;
        if let Some(note) = llvm::DiAnnotation::of(cx, attr) {
            return Ok(Some(self.number(tuple([note.name(), note.value()].map(|text| string(&cx[text]))))));
        }
        let AttrData::Dialect(def, values) = &cx[attr] else { return Ok(None) };
        let Some(kind) = DEBUG_NODES.iter().find(|kind| kind.def == *def) else { return Ok(None) };
        // Triton gives a function and its compile unit one identity, so the kind is part of it.
        let ids = ["recId", "id"].iter().filter_map(|label| field(cx, attr, label));
        let ids: Vec<_> = ids.map(|id| cx.array(&[cx.string(kind.name), id])).collect();
        if let Some(number) = ids.iter().find_map(|id| self.by_attr.get(id)) {
            return Ok(Some(*number));
        }
        let number = self.reserve(attr);
        self.by_attr.extend(ids.iter().map(|&id| (id, number)));
        let mut fields = self.debug_fields(kind, values)?;
        if *def == DiCompileUnit::DEF {
            self.debug.units.push(format!("!{number}"));
            if let Some(globals) = self.debug.globals.remove(&attr) {
                fields.push(format!("globals: {}", self.node(cx.array(&globals))?));
            }
        }
        let is_distinct = match DiSubprogram::of(cx, attr) {
            Some(subprogram) => is_definition(cx, subprogram),
            None => !ids.is_empty() || [llvm::DiLexicalBlock::DEF, llvm::DiGlobalVariable::DEF].contains(def),
        };
        self.nodes[number] =
            format!("{}!{}({})", if is_distinct { "distinct " } else { "" }, kind.name, fields.join(", "));
        Ok(Some(number))
    }

    fn debug_fields(&mut self, kind: &DebugNodeKind, values: &[Option<Attr>]) -> Result<Vec<String>> {
        let mut fields = Vec::new();
        for (def, value) in kind.def.fields.iter().zip(values) {
            let Some(name) = kind.field_name(def.label) else { continue };
            let value = value.filter(|value| value.as_str(self.cx).is_none_or(|text| !text.is_empty()));
            let unset = kind
                .required
                .iter()
                .find(|required| required.0 == name)
                .map(|required| required.1.to_owned());
            let text = value.map(|value| self.debug_value(def, name, value)).transpose()?.or(unset);
            fields.extend(text.map(|text| format!("{name}: {text}")));
        }
        Ok(fields)
    }

    fn debug_value(&mut self, def: &PropDef, name: &str, value: Attr) -> Result<String> {
        let cx = self.cx;
        Ok(match (&cx[value], def.kind.form) {
            (AttrData::String(word), _)
                if name == "emissionKind"
                    && cx[*word] == "LineTablesOnly"
                    && self.module.options.lines_as_directives =>
            {
                "DebugDirectivesOnly".into()
            }
            (AttrData::String(word), _) if name == "emissionKind" => EMISSION_KINDS
                .iter()
                .find(|kind| cx[*word] == kind.0)
                .map_or(cx[*word].to_string(), |kind| kind.1.into()),
            (AttrData::String(words), Form::Keyword) => {
                let prefix = flag_prefix(name).unwrap_or_default();
                let words =
                    cx[*words].split_str("|").map(|word| format!("{prefix}{}", word.trim_ascii().as_bstr()));
                words.collect::<Vec<_>>().join(" | ")
            }
            (AttrData::String(text), _) => quoted(&cx[*text]),
            _ if value.as_bool().is_some() => (value == Attr::TRUE).to_string(),
            (AttrData::Int(ty, number), Form::Number(_)) => {
                number.clone().wrap(ty.bit_width(cx).unwrap_or(64), false).to_string()
            }
            (AttrData::Int(ty, number), _) if name == "extraData" => format!("{} {number}", ty.show(cx)),
            (AttrData::Int(_, number), _) => number.to_string(),
            _ => match DiExpression::of(cx, value) {
                Some(steps) => expression(cx, steps.items()),
                None => self.node(value)?,
            },
        })
    }
}
