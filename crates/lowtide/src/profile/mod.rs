//! Where a kernel wastes the machine: the executor's counts, summed for each line of the source.

mod banks;
mod json;
mod page;
mod table;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use lowtide_exec::Counts;
use lowtide_exec::{Costs, Profiler};
use lowtide_ir::{Context, Loc};
use lowtide_targets::chips::Chip;

use crate::run::quoted_file;

/// Counts what the kernels of a run do, for each line of their source. It sums over all the runs that
/// [are given it](crate::RunOptions::profile), and its clones share those sums. It displays as a table.
///
/// ```
/// use lowtide::{Buffer, Launch, Profile, RunOptions, Source};
///
/// let source = Source::new(
///     "column.mlir",
///     "gpu.module @kernels {
///        gpu.func @fill(%out: memref<32x32xf32>, %column: index, %value: f32) kernel {
///          %row = gpu.thread_id x
///          memref.store %value, %out[%row, %column] : memref<32x32xf32>
///          gpu.return
///        }
///      }",
/// );
/// let mut out = [0f32; 32 * 32];
/// let profile = Profile::new();
/// let options = RunOptions::new().target("sm_90".parse()?).profile(&profile);
/// let mut arguments = [Buffer::new(&mut out).shape(&[32, 32]).into(), 5.into(), 1.5.into()];
/// lowtide::run(&source, &Launch::new("fill").block([32, 1, 1]), &mut arguments, &options)?;
///
/// let worst = &profile.lines()[0];
/// assert_eq!((worst.line, worst.counts.transactions), (4, 32));
/// assert_eq!((worst.counts.requested_bytes, worst.counts.moved_bytes), (128, 1024));
/// # Ok::<(), lowtide::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Profile(Arc<Mutex<Sums>>);

/// The counts of one line of a source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileLine {
    /// The file that the op's location names, or else the input.
    pub file: String,
    /// From 1. It is 0 for ops that have no line, as in bytecode without locations.
    pub line: u32,
    /// The sum over its ops.
    pub counts: Counts,
}

#[derive(Default)]
struct Sums {
    targets: BTreeSet<String>,
    launches: u64,
    files: Vec<File>,
}

struct File {
    name: String,
    /// Empty if it cannot be read.
    text: String,
    lines: BTreeMap<u32, Costs>,
}

/// A line, as each form of output takes it.
struct Row<'s> {
    /// With its place among the files.
    file: (usize, &'s File),
    line: u32,
    text: &'s str,
    costs: &'s Costs,
}

impl Profile {
    /// One that has counted nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Those that access memory or compute, worst first.
    pub fn lines(&self) -> Vec<ProfileLine> {
        let line = |row: Row<'_>| ProfileLine {
            file: row.file.1.name.clone(),
            line: row.line,
            counts: row.costs.counts,
        };
        self.sums().rows().into_iter().map(line).collect()
    }

    /// The sum over all lines.
    pub fn total(&self) -> Counts {
        self.sums().total()
    }

    /// The lines, and the worst access to workgroup memory of each.
    pub fn json(&self) -> String {
        format!("{:#}\n", json::of(&self.sums()))
    }

    /// One page that colours the source, and needs no other file.
    pub fn html(&self) -> String {
        page::of(&self.sums())
    }

    /// The table, with only so many of the worst lines.
    #[doc(hidden)]
    pub fn table(&self, most_lines: usize) -> String {
        table::of(&self.sums(), most_lines)
    }

    /// What a file with this extension gets.
    #[doc(hidden)]
    pub fn in_format_of(&self, path: &std::path::Path) -> String {
        match path
            .extension()
            .and_then(|extension| extension.to_str())
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            Some("html" | "htm") => self.html(),
            Some("json") => self.json(),
            _ => self.to_string(),
        }
    }

    /// Adds the [JSON](Self::json) of a profile from another process. `None` if it is not that.
    #[doc(hidden)]
    pub fn add_json(&self, text: &str) -> Option<()> {
        json::add(&mut self.sums(), &serde_json::from_str(text).ok()?)
    }

    fn sums(&self) -> MutexGuard<'_, Sums> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table(usize::MAX))
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile").field("total", &self.total()).finish_non_exhaustive()
    }
}

impl Profiler for Profile {
    fn add_launch(&self, cx: &Context, chip: &'static Chip, sites: Vec<(Loc, Costs)>) {
        let mut sums = self.sums();
        sums.targets.insert(chip.name.into());
        sums.launches += 1;
        let mut input = None;
        for (loc, costs) in sites {
            let (file, line) = match loc.origin(cx) {
                Some((name, line, _)) => (sums.named_file(&name), line),
                None => {
                    let line = loc.text_offset(cx).map_or(0, |offset| cx.source.position(offset).0);
                    (*input.get_or_insert_with(|| sums.input(&cx.source.name, &cx.source.text)), line)
                }
            };
            sums.files[file].lines.entry(line).or_default().add(costs);
        }
    }
}

impl Sums {
    fn add_file(&mut self, name: &str, text: String) -> usize {
        self.files.push(File { name: name.into(), text, lines: BTreeMap::new() });
        self.files.len() - 1
    }

    fn named_file(&mut self, name: &str) -> usize {
        let known = self.files.iter().position(|file| file.name == name);
        known.unwrap_or_else(|| self.add_file(name, quoted_file(name).unwrap_or_default()))
    }

    /// Inputs that are no files often have one name.
    fn input(&mut self, name: &str, text: &str) -> usize {
        let known = self.files.iter().position(|file| file.name == name && file.text == text);
        known.unwrap_or_else(|| self.add_file(name, text.into()))
    }

    fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.files.iter().flat_map(|file| file.lines.values()).for_each(|costs| total += costs.counts);
        total
    }

    /// Worst first.
    fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        for file in self.files.iter().enumerate() {
            let texts: Vec<_> = file.1.text.lines().collect();
            for (&line, costs) in &file.1.lines {
                let text = texts.get((line as usize).wrapping_sub(1)).copied().unwrap_or_default();
                rows.push(Row { file, line, text, costs });
            }
        }
        rows.sort_by_key(|Row { costs: Costs { counts, .. }, .. }| {
            Reverse((
                waste(counts),
                counts.lanes.saturating_sub(counts.active_lanes),
                counts.transactions + counts.bank_passes,
            ))
        });
        rows
    }

    /// Such as `2 launches`.
    fn launches(&self) -> String {
        format!("{} launch{}", self.launches, if self.launches == 1 { "" } else { "es" })
    }

    fn targets(&self) -> String {
        let names: Vec<_> = self.targets.iter().map(String::as_str).collect();
        if names.is_empty() { "no chip".into() } else { names.join(" and ") }
    }
}

/// How often a memory has to do something again for a wave.
fn waste(counts: &Counts) -> u64 {
    counts.extra_transactions + counts.bank_conflicts + counts.atomic_conflicts
}
