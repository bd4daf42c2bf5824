//! The instructions of each function, with their kinds and the source lines that they come from.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{CompileOptions, Compiler, Emit, Result, Source, Vendor};

pub struct Function {
    pub name: String,
    pub rows: Vec<Row>,
}

/// An instruction or a label.
pub struct Row {
    pub text: String,
    /// `None` for a label.
    pub kind: Option<&'static str>,
    pub line: Option<u32>,
}

/// A mnemonic has the first kind that lists a prefix of it.
type Kinds = &'static [(&'static str, &'static str)];

const AMD_KINDS: Kinds = &[
    ("matrix", "v_mfma v_smfmac v_wmma v_swmmac"),
    ("between lanes", "ds_bpermute ds_permute ds_swizzle v_permlane v_readlane v_readfirstlane v_writelane"),
    ("workgroup memory", "ds_"),
    ("private memory", "scratch_"),
    ("global memory", "global_ flat_ buffer_ tbuffer_ image_ tensor_"),
    ("scalar memory", "s_load s_buffer_ s_store"),
    ("wait and barrier", "s_wait s_barrier s_nop s_delay s_sleep"),
    ("control", "s_branch s_cbranch s_endpgm s_setpc s_set_pc s_swappc s_swap_pc s_call s_trap"),
    ("scalar arithmetic", "s_"),
    ("vector arithmetic", "v_"),
];

const PTX_KINDS: Kinds = &[
    ("matrix", "mma. wmma. wgmma. tcgen05."),
    ("between lanes", "shfl. vote. redux. match. elect."),
    (
        "workgroup memory",
        "ld.shared st.shared atom.shared red.shared ld.volatile.shared st.volatile.shared ldmatrix stmatrix",
    ),
    ("private memory", "ld.local st.local"),
    ("arguments", "ld.param st.param"),
    ("global memory", "ld. ldu. st. atom. red. cp. prefetch"),
    ("wait and barrier", "bar. barrier. mbarrier. membar fence nanosleep"),
    ("control", "bra brx call ret exit trap"),
    ("move and convert", "mov. cvt prmt."),
    ("arithmetic", ""),
];

impl Row {
    /// After any predicate.
    fn mnemonic(&self) -> &str {
        self.text.split([' ', ';']).find(|word| !word.starts_with('@')).unwrap_or_default()
    }
}

/// The code is that of a plain compile. A second compile has line tables, which could move an instruction, so it only
/// lends its lines: the nth use of a mnemonic in a function gets the line of the nth use there.
pub fn of(compiler: &Compiler, source: &Source, options: &CompileOptions) -> Result<Vec<Function>> {
    let compile = |line_tables| -> Result<_> {
        let mut options = options.clone().emit(Emit::Assembly);
        options.line_tables = line_tables;
        let code = compiler.compile(source, &options)?;
        Ok(functions(&String::from_utf8_lossy(code.bytes()), options.target.vendor()))
    };
    let mut plain = compile(false)?;
    let located = compile(true)?;
    let mut lines = FxHashMap::<_, VecDeque<_>>::default();
    for function in &located {
        for row in &function.rows {
            lines.entry((function.name.clone(), row.mnemonic().to_owned())).or_default().push_back(row.line);
        }
    }
    for Function { name, rows } in &mut plain {
        for row in rows {
            row.line =
                lines.get_mut(&(name.clone(), row.mnemonic().into())).and_then(VecDeque::pop_front).flatten();
        }
    }
    Ok(plain)
}

/// The name of the function that this line of assembly declares.
fn declared(text: &str, vendor: Vendor) -> Option<&str> {
    match vendor {
        Vendor::Amd => Some(text.strip_prefix(".type")?.strip_suffix(",@function")?.trim().trim_matches('"')),
        Vendor::Nvidia => {
            let (_, rest) = text.split_once(".entry ").or(text.split_once(".func "))?;
            rest.trim_end_matches(['(', ')']).split_whitespace().next_back()
        }
    }
}

fn functions(assembly: &str, vendor: Vendor) -> Vec<Function> {
    let is_amd = vendor == Vendor::Amd;
    let (kinds, comment) = if is_amd { (AMD_KINDS, ";") } else { (PTX_KINDS, "//") };
    // What opens and closes the body of a function.
    let is_start = |raw: &str| if is_amd { raw.contains(':') } else { raw == "{" };
    let is_end = |raw: &str| {
        if is_amd { raw.starts_with(".Lfunc_end") || raw.starts_with("\t.section") } else { raw == "}" }
    };
    let mut functions = Vec::new();
    let mut name = None;
    let mut open = None::<Function>;
    let mut line = None;
    // A PTX instruction goes on until its semicolon.
    let mut is_unfinished = false;
    for raw in assembly.lines() {
        let Some(function) = &mut open else {
            match declared(raw.trim(), vendor) {
                Some(declared) => name = Some(declared),
                None if is_start(raw) => {
                    open = name.take().map(|name| Function { name: name.into(), rows: Vec::new() })
                }
                None => {}
            }
            continue;
        };
        let words: Vec<_> = raw.split(comment).next().unwrap_or_default().split_whitespace().collect();
        match words[..] {
            _ if is_end(raw) => (_, line) = (functions.extend(open.take()), None),
            [".loc", _, number, ..] => line = number.parse().ok().filter(|&line| line > 0),
            [label] if label.ends_with(':') => function.rows.extend(label.contains("BB").then(|| Row {
                text: label.into(),
                kind: None,
                line: None,
            })),
            [] | ["{" | "}"] => {}
            [first, ..] if first.starts_with('.') => {}
            _ => {
                let mut row = Row { text: words.join(" "), kind: None, line };
                let has =
                    |prefixes: &str| prefixes.split(' ').any(|prefix| row.mnemonic().starts_with(prefix));
                row.kind = Some(kinds.iter().find(|kind| has(kind.1)).map_or("other", |kind| kind.0));
                let goes_on = std::mem::replace(&mut is_unfinished, !is_amd && !row.text.contains(';'));
                match function.rows.last_mut().filter(|_| goes_on) {
                    Some(last) => last.text += &format!(" {}", row.text),
                    None => function.rows.push(row),
                }
            }
        }
    }
    functions
}

impl Function {
    /// How many instructions there are of each kind, the most first.
    pub fn mix(&self) -> Vec<(&'static str, usize)> {
        let kinds = || self.rows.iter().filter_map(|row| row.kind);
        let distinct: FxHashSet<_> = kinds().collect();
        let mut mix: Vec<_> =
            distinct.into_iter().map(|kind| (kind, kinds().filter(|&it| it == kind).count())).collect();
        mix.sort_by_key(|&(kind, count)| (std::cmp::Reverse(count), kind));
        mix
    }
}
