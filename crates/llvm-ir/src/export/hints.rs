//! The metadata for loop annotations, module flags and the module's other named lists.

use lowtide_ir::{Attr, AttrData, Location, Op, Result, bail};
use lowtide_targets::llvm::{self, LoopAnnotation, ModuleFlag};

use super::metadata::{Metadata, string, tuple};
use crate::debug_nodes::field;
use crate::keywords::{Hint, LOOP_HINTS};

impl Metadata<'_> {
    pub fn loop_hints(&mut self, annotation: LoopAnnotation<'_>) -> Result<Vec<String>> {
        let cx = self.cx;
        let mut hints = Vec::new();
        for loc in [annotation.start(), annotation.end()].into_iter().flatten() {
            if let Some(&Location::Fused { metadata: Some(scope), .. }) = loc.as_location(cx) {
                hints.extend(self.place((loc, None, None), scope)?.map(|number| format!("!{number}")));
            }
        }
        for &(path, name, form) in LOOP_HINTS {
            let Some(value) =
                path.split('.').try_fold(annotation.attr(), |record, label| field(cx, record, label))
            else {
                continue;
            };
            let is_set = value == Attr::TRUE;
            let argument = match form {
                Hint::Mark if is_set => None,
                Hint::MarkOr(other) if !is_set => {
                    hints.push(self.unique(tuple([string(format!("llvm.{other}").as_bytes())])));
                    continue;
                }
                Hint::Mark => continue,
                Hint::MarkOr(_) => None,
                Hint::Bool => Some(format!("i1 {is_set}")),
                Hint::Negated => Some(format!("i1 {}", !is_set)),
                Hint::Number if value.as_bool().is_some() => Some(format!("i32 {}", u8::from(is_set))),
                Hint::Number => Some(format!("i32 {}", value.as_int(cx).unwrap_or_default() as i32)),
                Hint::Followup => Some(self.node(value)?),
            };
            hints.push(
                self.unique(tuple([string(format!("llvm.{name}").as_bytes())].into_iter().chain(argument))),
            );
        }
        if let Some(groups) = annotation.parallel() {
            let groups = groups.iter().map(|&group| self.node(group)).collect::<Result<Vec<_>>>()?;
            hints
                .push(self.unique(tuple([string(b"llvm.loop.parallel_accesses")].into_iter().chain(groups))));
        }
        Ok(hints)
    }

    fn strings(&mut self, items: &[Attr]) -> String {
        self.unique(tuple(items.iter().filter_map(|item| item.as_str(self.cx)).map(|text| string(text))))
    }

    fn profile(&mut self, summary: llvm::ProfileSummary<'_>) -> String {
        let cx = self.cx;
        let count = |count: i64| Some(format!("i64 {count}"));
        let cutoffs =
            summary.detailed_summary().iter().filter_map(|&cutoff| llvm::ProfileCutoff::of(cx, cutoff));
        let cutoffs = cutoffs.map(|cutoff| {
            self.unique(tuple(
                [cutoff.cut_off(), cutoff.min_count(), cutoff.num_counts()].into_iter().filter_map(count),
            ))
        });
        let cutoffs = tuple(cutoffs);
        let ratio = summary.partial_profile_ratio().and_then(|ratio| ratio.as_float(cx));
        let entries = [
            ("ProfileFormat", Some(string(summary.format().word().as_bytes()))),
            ("TotalCount", count(summary.total_count())),
            ("MaxCount", count(summary.max_count())),
            ("MaxInternalCount", count(summary.max_internal_count())),
            ("MaxFunctionCount", count(summary.max_function_count())),
            ("NumCounts", count(summary.num_counts())),
            ("NumFunctions", count(summary.num_functions())),
            ("IsPartialProfile", summary.is_partial_profile().and_then(count)),
            ("PartialProfileRatio", ratio.map(|ratio| format!("double 0x{:X}", ratio.to_bits()))),
            ("DetailedSummary", Some(self.unique(cutoffs))),
        ];
        let entries = tuple(
            entries
                .into_iter()
                .filter_map(|(key, value)| Some(self.unique(tuple([string(key.as_bytes()), value?])))),
        );
        self.unique(entries)
    }

    fn module_flag(&mut self, op: Op<'_>, flag: ModuleFlag<'_>) -> Result<String> {
        let cx = self.cx;
        let value = match &cx[flag.value()] {
            AttrData::Int(_, number) => format!("i32 {}", number.clone().wrap(32, true)),
            AttrData::String(text) => string(&cx[*text]),
            AttrData::Array(entries)
                if entries.iter().all(|&entry| llvm::CallCount::of(cx, entry).is_some()) =>
            {
                let function = |name: Option<lowtide_ir::Name>| {
                    name.map_or("null".into(), |name| format!("ptr @{}", super::writer::quoted(&cx[name])))
                };
                let entries = entries.iter().filter_map(|&entry| llvm::CallCount::of(cx, entry));
                let nodes = entries.map(|entry| {
                    self.unique(tuple([
                        function(entry.from()),
                        function(entry.to()),
                        format!("i64 {}", entry.count()),
                    ]))
                });
                let nodes: Vec<_> = nodes.collect();
                format!("!{}", self.distinct(flag.attr(), |_, _| Ok(tuple(nodes)))?)
            }
            _ if let Some(summary) = llvm::ProfileSummary::of(cx, flag.value()) => self.profile(summary),
            _ => bail!(op, "cannot give the value {} to a module flag", flag.value().show(cx)),
        };
        Ok(self.unique(tuple([format!("i32 {}", flag.behavior().bits()), string(&cx[flag.key()]), value])))
    }

    pub fn named_lists(&mut self) -> Result<Vec<(&'static str, Vec<String>)>> {
        let cx = self.cx;
        let module = self.module.op;
        let mut flags = Vec::new();
        let mut options = Vec::new();
        let mut has_version = false;
        for op in module.children() {
            options.extend(op.to::<llvm::LinkerOptions>().map(|op| self.strings(op.options())));
            let listed = op.to::<llvm::ModuleFlags>().map(llvm::ModuleFlags::flags).unwrap_or_default();
            for flag in listed.iter().filter_map(|&flag| ModuleFlag::of(cx, flag)) {
                has_version |= cx[flag.key()] == "Debug Info Version";
                flags.push(self.module_flag(op, flag)?);
            }
        }
        if !has_version {
            flags.push(self.unique("!{i32 2, !\"Debug Info Version\", i32 3}".into()));
        }
        let units = std::mem::take(&mut self.debug.units);
        let mut each = |name| {
            let value = module.attr(name);
            let items = value.and_then(|value| value.as_array(cx)).unwrap_or(value.as_slice());
            items.iter().map(|&item| self.strings(&[item])).collect()
        };
        Ok(vec![
            ("llvm.dbg.cu", units),
            ("llvm.ident", each("llvm.ident")),
            ("llvm.commandline", each("llvm.commandline")),
            ("llvm.dependent-libraries", each("llvm.dependent_libraries")),
            ("llvm.linker.options", options),
            ("llvm.module.flags", flags),
        ])
    }
}
