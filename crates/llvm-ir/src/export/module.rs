//! A whole module: its header, its ops in batches, and what those ask to have added.

use std::borrow::Cow;
use std::fmt::Write;

use lowtide_ir::{Attr, ByteSlice, Name, Op, OpId, Result, SymbolTable, Traits, bail, ensure};
use lowtide_targets::DataLayout;
use lowtide_targets::llvm;
use rustc_hash::{FxHashMap, FxHashSet};

use super::metadata::{Hole, Metadata};
use super::writer::{Requests, Writer, quoted};
use super::{ExportOptions, TOP_LEVEL};

/// A batch is closed once it has this many ops. The output does not depend on it.
const OPS_PER_BATCH: usize = 2000;

/// What all the writers of one module read.
pub struct Shared<'a> {
    pub op: Op<'a>,
    pub options: ExportOptions<'a>,
    pub symbols: SymbolTable<'a>,
    pub triple: Cow<'a, str>,
    pub layout: DataLayout,
    only: Option<FxHashSet<OpId>>,
}

struct Batch {
    text: String,
    holes: Vec<(usize, Hole)>,
    requests: Requests,
}

/// The LLVM IR of the ops in a `builtin.module` or a `gpu.module`, which has been verified.
pub fn export(module: Op<'_>, options: ExportOptions<'_>) -> Result<String> {
    let cx = module.cx;
    let written = |name| module.attr(name).and_then(|text| text.as_str(cx)).map(|text| text.to_str_lossy());
    let triple = options.triple.map(Cow::from).or_else(|| written("llvm.target_triple")).unwrap_or_default();
    let layout_text = match options.data_layout.map(Cow::from).or_else(|| written("llvm.data_layout")) {
        Some(text) => text,
        None => super::dlti::data_layout(module)?.into(),
    };
    let Some(layout) = DataLayout::parse(&layout_text) else { bail!(module, "has a malformed data layout") };
    let only = options.only.map(|ids| ids.iter().copied().collect());
    let shared = Shared { op: module, options, symbols: SymbolTable::new(module), triple, layout, only };

    let mut batches = shared.batches()?;
    batches.insert(1, shared.lists()?);
    batches.push(shared.declarations(&batches)?);

    let mut out = String::new();
    shared.header(&mut out, &layout_text);
    shared.define_structs(&mut out, &batches)?;
    let mut metadata = Metadata::new(&shared);
    let mut declared = FxHashSet::default();
    let mut functions = String::new();
    out.reserve(batches.iter().map(|batch| batch.text.len()).sum());
    for batch in batches {
        let mut done = 0;
        for (at, hole) in batch.holes {
            out.push_str(&batch.text[done..at]);
            metadata.fill(hole, &mut out)?;
            done = at;
        }
        out.push_str(&batch.text[done..]);
        let is_new =
            |request: &(Name, String)| shared.symbols.get(request.0).is_none() && declared.insert(request.0);
        functions.extend(batch.requests.additions.into_iter().filter(is_new).map(|request| request.1));
    }
    metadata.finish(&mut functions)?;
    Ok(out + &functions)
}

impl<'a> Shared<'a> {
    pub fn includes(&self, op: Op<'_>) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&op.id)) || op.is::<llvm::Comdat>()
    }

    pub fn includes_symbol(&self, name: Name) -> bool {
        self.symbols.get(name).is_some_and(|op| self.includes(op))
    }

    fn write(&'a self, write: impl FnOnce(&mut Writer<'a>) -> Result<()>) -> Result<Batch> {
        let mut writer = Writer::new(self);
        write(&mut writer)?;
        writer.report(self.op)?;
        Ok(Batch { text: writer.out, holes: writer.holes, requests: writer.requests })
    }

    /// The first batch has all that is not a function.
    fn batches(&'a self) -> Result<Vec<Batch>> {
        let (functions, mut others): (Vec<_>, Vec<_>) =
            self.op.children().filter(|&op| self.includes(op)).partition(|op| op.has(Traits::FUNCTION));
        others.sort_by_key(|op| (!op.is::<llvm::Comdat>(), !op.is::<llvm::Global>()));
        let mut groups = vec![others];
        let mut weight = OPS_PER_BATCH;
        let mut total = 0;
        for function in functions {
            if weight >= OPS_PER_BATCH {
                groups.push(Vec::new());
                weight = 0;
            }
            let ops = function.nested().map_or(0, |body| body.op_count()) + 4;
            (weight, total) = (weight + ops, total + ops);
            groups.last_mut().into_iter().for_each(|group| group.push(function));
        }
        let write_op = |w: &mut Writer<'a>, op: Op<'a>| match TOP_LEVEL.get(op.def()) {
            Some(rule) => rule(w, op).and_then(|()| w.report(op)),
            None if op.has(Traits::SYMBOL_TABLE) => Ok(()),
            None => bail!(op, "cannot be translated to LLVM IR; convert it to the llvm dialect first"),
        };
        let write_group =
            |group: Vec<Op<'a>>| self.write(|w| group.into_iter().try_for_each(|op| write_op(w, op)));
        self.op.cx.workers.map(groups, total, write_group).into_iter().collect()
    }

    fn lists(&'a self) -> Result<Batch> {
        self.write(|w| {
            w.structors("llvm.global_ctors", llvm::GlobalCtors::def(), b"load");
            w.structors("llvm.global_dtors", llvm::GlobalDtors::def(), b"unload");
            Ok(())
        })
    }

    /// Declares the symbols that are used but left out.
    fn declarations(&'a self, batches: &[Batch]) -> Result<Batch> {
        let mut seen = FxHashSet::default();
        let names = batches.iter().flat_map(|batch| {
            batch
                .requests
                .symbols
                .iter()
                .copied()
                .chain(batch.requests.additions.iter().map(|request| request.0))
        });
        let missing = names.filter(|&name| seen.insert(name)).filter_map(|name| self.symbols.get(name));
        self.write(|w| {
            missing.filter(|&op| !self.includes(op)).try_for_each(|op| match (op.to(), op.to()) {
                (Some(function), _) => w.function(function, true),
                (_, Some(global)) => w.global(global, true),
                _ => bail!(op, "must be exported together with what uses it"),
            })
        })
    }

    fn header(&self, out: &mut String, layout: &str) {
        let cx = self.op.cx;
        out.push_str("; ModuleID = 'LLVMDialectModule'\nsource_filename = \"LLVMDialectModule\"\n");
        for (what, text) in
            [("datalayout", layout), ("triple", &self.triple)].iter().filter(|line| !line.1.is_empty())
        {
            let _ = writeln!(out, "target {what} = {}", quoted(text.as_bytes()));
        }
        out.push('\n');
        let lines = self.op.attr("llvm.module_asm").and_then(|lines| lines.as_array(cx)).unwrap_or_default();
        for line in lines.iter().filter_map(|line: &Attr| line.as_str(cx)) {
            let _ = writeln!(out, "module asm {}", quoted(line));
        }
    }

    fn define_structs(&self, out: &mut String, batches: &[Batch]) -> Result<()> {
        let mut defined = FxHashMap::default();
        for (name, line) in batches.iter().flat_map(|batch| &batch.requests.structs) {
            let earlier = defined.insert(name, line);
            ensure!(
                earlier.is_none_or(|earlier| earlier == line),
                self.op,
                "has two structs called '{}'",
                &self.op.cx[*name]
            );
            if earlier.is_none() {
                out.push_str(line);
            }
        }
        if !defined.is_empty() {
            out.push('\n');
        }
        Ok(())
    }
}
