//! Reading the attributes of functions, calls and parameters.

use lowtide_ir::def::{Form, PropDef};
use lowtide_ir::{Attr, ByteSlice, Context, NamedAttr, Result, Type, bail, ensure};
use lowtide_targets::llvm::{
    self, CallingConvention, ConstantRange, ModRef, PARAMETER_ATTRS, ParameterValue,
};

use super::Importer;
use super::body::Instruction;
use super::tokens::{Kind, unescape};
use crate::keywords::{FLAG_ATTRS, MEMORY_KINDS, MEMORY_PLACES, STRING_ATTRS, bare_attr, calling_convention};

/// Promises about a parameter that the dialect has no attribute for. They only allow optimisations.
const DROPPED_FOR_PARAMETERS: [&str; 9] = [
    "captures",
    "dead_on_return",
    "dead_on_unwind",
    "immarg",
    "initializes",
    "noext",
    "nofpclass",
    "writable",
    "nofreeobj",
];
const DROPPED_FOR_FUNCTIONS: [&str; 5] = ["allockind", "allocsize", "flatten", "nooutline", "vscale_range"];
const DENORMAL_MODES: [&str; 4] = ["ieee", "preserve-sign", "positive-zero", "dynamic"];

/// The value of a property that an attribute in quotes stands for.
fn property_value(cx: &Context, prop: &PropDef, text: &[u8]) -> Option<Attr> {
    let value = match prop.kind.form {
        Form::Unit => Attr::UNIT,
        Form::String => cx.string(text),
        Form::Enum(def) => def.attr(cx, def.value(text.to_str().ok()?)?),
        Form::Dialect(def) => {
            let features: Vec<_> = text
                .split_str(",")
                .filter(|feature| !feature.is_empty())
                .map(|feature| cx.string(feature))
                .collect();
            cx.dialect_attr(def, &[Some(cx.array(&features))])
        }
        _ => Attr::from_bool(text.to_str().ok()?.parse().ok()?),
    };
    Some(value)
}

impl<'t> Importer<'t> {
    pub fn calling_convention(&mut self) -> Result<Option<Attr>> {
        let numbered = |number: &str| CallingConvention::from_bits(number.parse().ok()?);
        let named = |word: &str| {
            CallingConvention::ALL.iter().copied().find(|&known| calling_convention(known) == word)
        };
        let known = match self.eat_word("cc") {
            true => Some(
                numbered(self.advance().text)
                    .ok_or_else(|| self.error("this calling convention is not supported"))?,
            ),
            false => self.eat_known(|word| named(word).or_else(|| numbered(word.strip_prefix("cc")?))),
        };
        Ok(known.map(|known| known.attr(self.cx)))
    }

    pub fn parameter_attrs(&mut self) -> Result<Vec<NamedAttr>> {
        let cx = self.cx;
        let mut attrs = Vec::new();
        loop {
            let word = if self.peek_word() == "captures"
                && self.peek_at(2).text == "none"
                && self.peek_at(3).text == ")"
            {
                self.position += 3;
                "nocapture"
            } else {
                self.peek_word()
            };
            if let Some(known) = PARAMETER_ATTRS.iter().find(|known| known.name == word) {
                self.advance();
                attrs.push((cx.name(format!("llvm.{word}")), self.parameter_value(known.value)?));
            } else if DROPPED_FOR_PARAMETERS.contains(&word) {
                self.skip_attribute();
            } else if self.peek().kind == Kind::String {
                let key = self.peek().text;
                ensure!(
                    key == "nvvm.grid_constant",
                    self,
                    "the attribute '{key}' of a parameter is not supported"
                );
                attrs.push((cx.name(key), Attr::UNIT));
                self.skip_attribute();
            } else {
                return Ok(attrs);
            }
        }
    }

    fn skip_attribute(&mut self) {
        self.advance();
        if self.at(b'(') {
            self.skip();
        } else if self.at(b'=') {
            self.position += 2;
        }
    }

    fn parameter_value(&mut self, kind: ParameterValue) -> Result<Attr> {
        let cx = self.cx;
        Ok(match kind {
            ParameterValue::Nothing => Attr::UNIT,
            ParameterValue::Number if self.at(b'(') => {
                cx.int(Type::I64, self.parenthesized(Self::number::<i64>)?)
            }
            ParameterValue::Number => cx.int(Type::I64, self.number::<i64>()?),
            ParameterValue::Type => cx.type_attr(self.parenthesized(Self::ty)?),
            ParameterValue::Range => self.parenthesized(|this| {
                let ty = Some(this.ty()?).filter(|ty| ty.is_int(cx));
                let bounds = [
                    ty.and_then(|ty| this.literal(ty)),
                    ty.filter(|_| this.eat(b',')).and_then(|ty| this.literal(ty)),
                ];
                if bounds.contains(&None) {
                    bail!(this, "expected the two integer bounds of a range");
                }
                Ok(cx.dialect_attr(ConstantRange::DEF, &bounds))
            })?,
        })
    }

    /// One dictionary for each parameter, unless they are all empty.
    pub fn dicts<'a>(&self, each: impl Iterator<Item = &'a Vec<NamedAttr>> + Clone) -> Option<Attr> {
        let is_wanted = each.clone().any(|attrs| !attrs.is_empty());
        is_wanted.then(|| self.cx.array(&each.map(|attrs| self.cx.dict(attrs)).collect::<Vec<_>>()))
    }

    /// Sets the properties that a function or a call has for these, and returns the rest in the form of `passthrough`.
    pub fn function_attrs(&mut self, op: &mut Instruction<'t>) -> Result<Vec<Attr>> {
        let cx = self.cx;
        let mut rest = Vec::new();
        loop {
            let token = self.peek();
            match (token.kind, token.text) {
                (Kind::Name(b'#'), number) if number.starts_with(|c: char| c.is_ascii_digit()) => {
                    self.advance();
                    rest.extend(self.elsewhere(self.definition(token)?, |this| {
                        let attrs = this.expect(b'{').and_then(|()| this.function_attrs(op))?;
                        this.expect(b'}').map(|()| attrs)
                    })?);
                }
                (Kind::String, _) => {
                    let key = self.string()?;
                    let value = self.eat(b'=').then(|| self.string()).transpose()?;
                    // From LLVM 23 on, this one has no value.
                    let value =
                        value.or((token.text == "uniform-work-group-size").then(|| cx.string("true")));
                    let label = STRING_ATTRS.iter().find(|known| known.1 == token.text).map(|known| known.0);
                    let text = value.and_then(|value| value.as_str(cx)).unwrap_or_default();
                    let prop =
                        label.and_then(|label| op.def.prop_index(label)).map(|index| &op.def.props[index]);
                    match prop.and_then(|prop| Some((prop.label, property_value(cx, prop, text)?))) {
                        Some((label, value)) => op.set(label, value),
                        None => rest.push(value.map_or(key, |value| cx.array(&[key, value]))),
                    }
                }
                (Kind::Word, "memory") => {
                    let effects = self.memory()?;
                    if op.def.prop_index("memory_effects").is_some() {
                        let fields = effects.map(|effect| Some(effect.attr(cx)));
                        op.set("memory_effects", cx.dialect_attr(llvm::MemoryEffects::DEF, &fields));
                    } else {
                        let fields = effects.iter().zip(MEMORY_PLACES);
                        let bits: u64 = fields.map(|(effect, place)| effect.bits() << (2 * place)).sum();
                        rest.push(cx.array(&[cx.string("memory"), cx.string(bits.to_string())]));
                    }
                }
                (Kind::Word, "denormal_fpenv") => self.denormals(op)?,
                (Kind::Word, "alignstack") => {
                    self.advance();
                    let bytes: u32 =
                        if self.eat(b'=') { self.number()? } else { self.parenthesized(Self::number)? };
                    rest.push(cx.array(&[cx.string("alignstack"), cx.string(bytes.to_string())]));
                }
                (Kind::Word, "uwtable") => {
                    let kind = if self.peek_at(2).text == "sync" {
                        llvm::UnwindTable::Sync
                    } else {
                        llvm::UnwindTable::Async
                    };
                    op.set("uwtable_kind", kind.attr(cx));
                    self.skip_attribute();
                }
                (Kind::Word, word) if bare_attr(word.as_bytes()).is_some() || word.starts_with("read") => {
                    match FLAG_ATTRS
                        .iter()
                        .find(|known| known.1 == word && op.def.prop_index(known.0).is_some())
                    {
                        Some(known) => op.set(known.0, Attr::UNIT),
                        None => rest.push(cx.string(unescape(word))),
                    }
                    self.advance();
                }
                (Kind::Word, word) if DROPPED_FOR_FUNCTIONS.contains(&word) => self.skip_attribute(),
                _ => return Ok(rest),
            }
        }
    }

    /// `memory(read, argmem: readwrite)`
    fn memory(&mut self) -> Result<[ModRef; 6]> {
        let mut effects = [ModRef::None; 6];
        self.advance();
        self.expect(b'(')?;
        self.list(b')', |this| {
            let label = this.eat_kind(Kind::Label);
            let effect = this.eat_known(ModRef::from_word);
            // After LLVM 22, `target_mem` stands for both of its kinds.
            let is_meant = |kind: &str| {
                label.is_none_or(|label| label == kind || label == kind.trim_end_matches(['0', '1']))
            };
            let Some(effect) = effect.filter(|_| MEMORY_KINDS.into_iter().any(is_meant)) else {
                bail!(this, "expected a kind of memory and what may be done to it")
            };
            effects
                .iter_mut()
                .zip(MEMORY_KINDS)
                .filter(|pair| is_meant(pair.1))
                .for_each(|pair| *pair.0 = effect);
            Ok(())
        })?;
        Ok(effects)
    }

    /// `denormal_fpenv(preservesign, float: ieee|dynamic)`, which replaced two attributes in quotes. Of a pair of
    /// modes, the first is for results and the second for inputs.
    fn denormals(&mut self, op: &mut Instruction<'t>) -> Result<()> {
        let mode = |this: &mut Self| {
            let known =
                this.eat_known(|word| DENORMAL_MODES.into_iter().find(|mode| mode.replace('-', "") == word));
            known.ok_or_else(|| this.error("expected a mode for denormals, such as 'ieee'"))
        };
        self.advance();
        self.expect(b'(')?;
        self.list(b')', |this| {
            let label = match this.eat_kind(Kind::Label) {
                None => "denormal_fp_math",
                Some("float") => "denormal_fp_math_f32",
                Some(other) => bail!(this, "'{other}' cannot have a mode for denormals of its own"),
            };
            let results = mode(this)?;
            let inputs = if this.eat(b'|') { mode(this)? } else { results };
            op.set(label, this.cx.string(format!("{results},{inputs}")));
            Ok(())
        })
        .map(drop)
    }
}
