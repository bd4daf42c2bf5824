//! The attributes of functions, calls and parameters.

use std::collections::BTreeMap;

use lowtide_ir::def::PropType;
use lowtide_ir::{Attr, AttrData, ByteSlice, Context, Op, Result, Type, bail};
use lowtide_targets::llvm::{
    self, CallingConvention, ConstantRange, MemoryEffects, ModRef, PARAMETER_ATTRS, ParameterAttr,
    ParameterValue,
};

use super::TRANSLATIONS;
use super::metadata::{Hole, metadata_name};
use super::writer::{Writer, quoted};
use crate::keywords::{FLAG_ATTRS, MEMORY_KINDS, MEMORY_PLACES, OTHER_CALL_ATTRS, STRING_ATTRS, bare_attr};

#[derive(Default)]
pub struct FunctionAttrs {
    pub convention: CallingConvention,
    /// The text of each attribute that LLVM knows, by its keyword.
    known: BTreeMap<&'static str, String>,
    strings: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The kind and the node of each piece of metadata.
    pub attachments: Vec<(std::borrow::Cow<'static, str>, Hole)>,
}

impl FunctionAttrs {
    /// Sets `"key"="value"`, or only `"key"` if the value is empty.
    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.strings.insert(key.as_ref().to_vec(), value.as_ref().to_vec());
    }

    pub fn has(&self, key: &str) -> bool {
        self.strings.contains_key(key.as_bytes())
    }

    /// Adds what the properties of a function or a call mean. Those that steer code generation need a body.
    pub fn add_properties(&mut self, op: Op<'_>, has_body: bool) {
        let cx = op.cx;
        for (prop, value) in
            op.def().props.iter().zip(op.props()).filter_map(|(prop, value)| Some((prop, (*value)?)))
        {
            let row = |table: &[(&str, &'static str)]| {
                table.iter().find(|row| row.0 == prop.label).map(|row| row.1)
            };
            if let Some(word) = row(&FLAG_ATTRS) {
                self.known.insert(word, word.into());
            } else if let Some(key) = row(&STRING_ATTRS)
                .filter(|&key| has_body || matches!(key, "frame-pointer" | "target-features"))
            {
                self.set(key, string_value(cx, value));
            } else if let Some(effects) = value.as_dialect(cx, MemoryEffects::DEF) {
                self.memory(
                    effects
                        .iter()
                        .map(|effect| effect.and_then(|effect| ModRef::read(cx, effect)).unwrap_or_default()),
                );
            } else if let Some(range) = llvm::VScaleRange::of(cx, value) {
                let [min, max] = [range.min(), range.max()].map(|bound| bound.as_int(cx).unwrap_or_default());
                self.known.insert("vscale_range", format!("vscale_range({min},{max})"));
            } else if let Some(kind) = llvm::UnwindTable::read(cx, value) {
                self.unwind_table(kind.bits());
            }
        }
        for &(name, value) in op.attrs() {
            if let Some(&(label, key)) = llvm::LATER_CODE_ATTRS.iter().find(|row| cx[name] == row.0) {
                self.add_later(cx, label, key, value);
            }
        }
    }

    /// Adds an attribute that later releases have as a property. `key` is LLVM's name for it.
    fn add_later(&mut self, cx: &Context, label: &str, key: &'static str, value: Attr) {
        let items = value.as_array(cx).unwrap_or_default();
        match label {
            "allocsize" => {
                _ = self.known.insert(key, format!("{key}({})", string_value(cx, value).as_bstr()))
            }
            "default_func_attrs" => {
                for &(name, value) in value.as_dict(cx).unwrap_or_default() {
                    self.set(&cx[name], value.as_str(cx).unwrap_or_default());
                }
            }
            "function_metadata" => {
                let entries = items.iter().filter_map(|&item| llvm::FunctionMetadata::of(cx, item));
                self.attachments.extend(
                    entries.map(|entry| {
                        (metadata_name(&cx[entry.kind()]).into(), Hole::Node(entry.node().attr()))
                    }),
                );
            }
            "nobuiltins" if !items.is_empty() => {
                items
                    .iter()
                    .for_each(|&name| self.set([&b"no-builtin-"[..], &string_value(cx, name)].concat(), ""));
            }
            "uniform_work_group_size" => self.set(key, "true"),
            "use_sample_profile" if value == Attr::TRUE => self.set(key, ""),
            "use_sample_profile" => {}
            _ if bare_attr(key.as_bytes()).is_some() => _ = self.known.insert(key, key.into()),
            _ => self.set(key, string_value(cx, value)),
        }
    }

    /// Those of a call, or of inline assembly.
    pub fn of_call(op: Op<'_>) -> Result<Self> {
        let mut attrs = Self::default();
        attrs.add_properties(op, false);
        let others = op.attr(OTHER_CALL_ATTRS).and_then(|list| list.as_array(op.cx));
        attrs.add_passthrough(op, others.unwrap_or_default()).map(|()| attrs)
    }

    fn unwind_table(&mut self, kind: u64) {
        if kind != 0 {
            self.known.insert("uwtable", if kind == 1 { "uwtable(sync)" } else { "uwtable" }.into());
        }
    }

    fn memory(&mut self, effects: impl Iterator<Item = ModRef>) {
        let effects: Vec<_> = effects.collect();
        let differing = effects.iter().zip(MEMORY_KINDS).filter(|(effect, _)| **effect != effects[0]);
        let mut parts: Vec<_> =
            differing.map(|(effect, kind)| format!("{kind}: {}", effect.word())).collect();
        if effects[0] != ModRef::None || parts.is_empty() {
            parts.insert(0, effects[0].word().into());
        }
        self.known.insert("memory", format!("memory({})", parts.join(", ")));
    }

    /// Adds a list such as `["noinline", ["key", "value"]]`.
    pub fn add_passthrough(&mut self, op: Op<'_>, items: &[Attr]) -> Result<()> {
        let cx = op.cx;
        for &item in items {
            let pair = match item.as_array(cx) {
                Some([key, value]) => key.as_str(cx).zip(value.as_str(cx)),
                _ => item.as_str(cx).map(|key| (key, "".into())),
            };
            let Some((key, value)) = pair else {
                bail!(op, "needs a string or a pair of strings, not {}", item.show(cx))
            };
            match (&**key, value.to_str_lossy().parse::<u64>(), bare_attr(key)) {
                (b"uwtable", kind, _) => self.unwind_table(kind.unwrap_or(2)),
                (b"alignstack", Ok(bytes), _) if bytes.is_power_of_two() => {
                    self.known.insert("alignstack", format!("alignstack={bytes}"));
                }
                (b"vscale_range", Ok(bounds), _) => {
                    self.known
                        .insert("vscale_range", format!("vscale_range({},{})", bounds >> 32, bounds as u32));
                }
                (b"allocsize", Ok(indices), _) => {
                    let count = if indices as u32 == u32::MAX {
                        String::new()
                    } else {
                        format!(",{}", indices as u32)
                    };
                    self.known.insert("allocsize", format!("allocsize({}{count})", indices >> 32));
                }
                (b"memory", Ok(bits), _) => {
                    self.memory(
                        MEMORY_PLACES.iter().filter_map(|place| ModRef::from_bits(bits >> (2 * place) & 3)),
                    );
                }
                (b"readnone", ..) => self.memory([ModRef::None].into_iter()),
                (b"readonly", ..) => self.memory([ModRef::Read].into_iter()),
                (b"writeonly", ..) => self.memory([ModRef::Write].into_iter()),
                (_, _, Some(word)) if value.is_empty() => drop(self.known.insert(word, word.into())),
                (_, _, Some(word)) => bail!(op, "gives a value to '{word}', which takes none"),
                _ => self.set(key, value),
            }
        }
        Ok(())
    }

    /// ` #0`, unless there is no attribute.
    pub fn group(&self) -> Option<Hole> {
        let string = |(key, value): (&Vec<u8>, &Vec<u8>)| match value.is_empty() {
            true => quoted(key),
            false => format!("{}={}", quoted(key), quoted(value)),
        };
        let (plain, valued): (Vec<_>, Vec<_>) =
            self.known.values().cloned().partition(|text| !text.contains(['(', '=']));
        let parts: Vec<_> = plain.into_iter().chain(valued).chain(self.strings.iter().map(string)).collect();
        (!parts.is_empty()).then(|| Hole::Attributes(parts.join(" ")))
    }
}

/// The text after the `=` of an attribute in quotes.
pub fn string_value(cx: &Context, value: Attr) -> Vec<u8> {
    let joined = |items: Vec<Vec<u8>>| items.join(&b","[..]);
    match &cx[value] {
        AttrData::Int(Type::I1, _) => (value == Attr::TRUE).to_string().into(),
        AttrData::Int(_, number) => number.to_string().into(),
        AttrData::String(text) => cx[*text].to_vec(),
        AttrData::Enum(def, case) => def.word(*case).unwrap_or_default().into(),
        AttrData::DenseArray(_, numbers) => {
            joined(numbers.iter().map(|number| number.to_string().into()).collect())
        }
        _ => {
            let features =
                llvm::TargetFeatures::of(cx, value).map_or(&[][..], |features| features.features());
            joined(features.iter().map(|&feature| string_value(cx, feature)).collect())
        }
    }
}

impl Writer<'_> {
    /// Writes the attributes of a parameter or a result of type `ty`, each followed by a space.
    pub fn parameter_attrs(&mut self, dict: Option<Attr>, ty: Type) {
        let (cx, Some(dict)) = (self.cx, dict) else { return };
        let entries = dict.as_dict(cx).unwrap_or_default();
        for known in PARAMETER_ATTRS {
            let is_it =
                |name: lowtide_ir::Name| cx[name].strip_prefix(b"llvm.") == Some(known.name.as_bytes());
            if let Some(&(_, value)) = entries.iter().find(|entry| is_it(entry.0)) {
                self.parameter_attr(known, value, ty);
            }
        }
        for (name, _) in entries {
            TRANSLATIONS.iter().for_each(|dialect| (dialect.parameter)(self, &cx[*name]));
        }
    }

    fn parameter_attr(&mut self, known: &ParameterAttr, value: Attr, ty: Type) {
        let cx = self.cx;
        let keyword = known.keyword;
        match (known.value, value.as_int(cx), value.as_type(cx), ConstantRange::of(cx, value)) {
            (ParameterValue::Nothing, ..) => emit!(self, keyword, " "),
            (ParameterValue::Number, Some(0), ..) => {}
            (ParameterValue::Number, Some(bytes @ 1..), ..)
                if !keyword.starts_with("align") || bytes.count_ones() == 1 =>
            {
                if keyword == "align" {
                    emit!(self, "align ", bytes, " ")
                } else {
                    emit!(self, keyword, "(", bytes, ") ")
                }
            }
            (ParameterValue::Type, _, Some(ty), _) => emit!(self, keyword, "(", ty, ") "),
            (ParameterValue::Range, .., Some(range)) => self.range(range, ty, false),
            _ => self.fail(format_args!("cannot have {} for 'llvm.{}'", value.show(cx), known.name)),
        }
    }

    /// `range(i32 0, 64) `. With `widen`, a range that is narrower than `ty` is zero-extended.
    pub fn range(&mut self, range: ConstantRange<'_>, ty: Type, widen: bool) {
        let from = range.width();
        let to = ty.element(self.cx).int_width(self.cx).unwrap_or_default();
        if !range.is_proper() {
            return self
                .fail("has a range whose bounds are equal, but neither the least nor the greatest value");
        }
        if from != to && !(widen && from < to) {
            return self
                .fail(format_args!("has a range of i{from} for a value of type '{}'", ty.show(self.cx)));
        }
        let [mut lower, mut upper] = range.bounds().map(|bound| bound.clone().wrap(from, from == to));
        if lower == upper && range.lower().as_int(self.cx) == Some(-1) {
            return;
        }
        // Once it is wider, a range that wraps round takes in the largest of the narrow values.
        if from < to && upper.to_big() < lower.to_big() {
            if upper != 0i64.into() {
                lower = 0i64.into();
            }
            upper = (lowtide_ir::number::Int::from(1i64).to_big() << from).into();
        }
        emit!(self, format_args!("range(i{to} {lower}, {upper}) "));
    }
}
