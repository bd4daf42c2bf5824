//! The names of values and blocks, given as MLIR gives them.
//!
//! A region is named whole before the regions inside it. Those carry on from its last number, and in the
//! custom form siblings reuse the same numbers.

use cranelift_entity::EntityRef;
use lowtide_ir::{Block, Body, Op, Region, Traits, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(super) struct Names {
    /// All the names, one after another.
    text: String,
    values: Vec<(u32, u32)>,
    blocks: Vec<u32>,
    /// Where the entries of each body start in `values` and in `blocks`.
    starts: FxHashMap<*const Body, (usize, usize)>,
    last_used: Option<(*const Body, (usize, usize))>,
    /// The bodies of modules that have no values around or between their members. Those are not named yet.
    apart: FxHashSet<*const Body>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Counters {
    value: u32,
    argument: u32,
    conflict: u32,
}

#[derive(Default)]
struct Namer {
    names: Names,
    generic: bool,
    next: Counters,
    taken: FxHashSet<Box<str>>,
    /// The names in `taken`, in the order they were added, so that a region can give its own back.
    history: Vec<Box<str>>,
    hint: String,
}

impl Names {
    pub fn assign(root: Op<'_>, generic: bool) -> Self {
        let mut namer = Namer { generic, ..Namer::default() };
        namer.name_results(root);
        namer.name_inside([root].into_iter());
        namer.names
    }

    pub fn are_apart(&self, region: Region<'_>) -> bool {
        region.parent().is_none() && self.apart.contains(&std::ptr::from_ref(region.body))
    }

    #[inline(always)]
    fn starts(&mut self, body: &Body) -> (usize, usize) {
        match self.last_used {
            Some((last, starts)) if std::ptr::eq(last, body) => starts,
            _ => self.turn_to(body),
        }
    }

    fn turn_to(&mut self, body: &Body) -> (usize, usize) {
        let starts = *self.starts.entry(body).or_insert_with(|| {
            let starts = (self.values.len(), self.blocks.len());
            self.values.resize(starts.0 + body.value_count(), (0, 0));
            self.text.reserve(6 * body.value_count());
            self.blocks.resize(starts.1 + body.block_count(), 0);
            starts
        });
        self.last_used = Some((body, starts));
        starts
    }

    /// The name with its `%`, and with `#1` if the value is one of a group.
    #[inline]
    pub fn value(&mut self, value: Value<'_>) -> &str {
        let position = self.starts(value.body).0 + value.id.index();
        match self.values[position] {
            (_, 0) => "<<UNKNOWN SSA VALUE>>",
            (start, end) => &self.text[start as usize..end as usize],
        }
    }

    pub fn block(&mut self, block: Block<'_>) -> &mut u32 {
        let position = self.starts(block.body).1 + block.id.index();
        &mut self.blocks[position]
    }

    fn set(&mut self, group: Values<'_>, stem: &str, number: Option<u32>) {
        for (index, value) in group.iter().enumerate() {
            let start = self.text.len() as u32;
            self.text.push('%');
            self.text.push_str(stem);
            if let Some(number) = number {
                self.text.push_str(itoa::Buffer::new().format(number));
            }
            if group.len() > 1 {
                self.text.push('#');
                self.text.push_str(itoa::Buffer::new().format(index));
            }
            let position = self.starts(value.body).0 + value.id.index();
            self.values[position] = (start, self.text.len() as u32);
        }
    }
}

fn holds_no_values(op: Op<'_>) -> bool {
    op.has(Traits::SYMBOL_TABLE) && op.children().all(|member| member.results().is_empty())
}

impl Namer {
    fn name_inside<'a>(&mut self, ops: impl Iterator<Item = Op<'a>>) {
        let mut regions = Vec::new();
        let inherited = self.next;
        let is_fresh = !self.generic && inherited == Counters::default() && self.taken.is_empty();
        for op in ops.filter(|op| op.has_regions()) {
            match op.nested().filter(|_| is_fresh && holds_no_values(op)) {
                Some(body) => _ = self.names.apart.insert(body),
                None => regions.extend(op.regions()),
            }
        }
        for region in regions.into_iter().rev() {
            if !self.generic {
                self.next = inherited;
            }
            self.name_region(region);
        }
    }

    fn name_region(&mut self, region: Region<'_>) {
        let outer_names = self.history.len();
        for (block, number) in region.blocks().zip(0..) {
            *self.names.block(block) = number;
            for index in 0..block.arguments().len() {
                let (stem, counter) =
                    if number == 0 { ("arg", &mut self.next.argument) } else { ("", &mut self.next.value) };
                self.names.set(block.arguments().slice(index..=index), stem, Some(*counter));
                *counter += 1;
            }
            block.ops().for_each(|op| self.name_results(op));
        }
        self.name_inside(region.blocks().flat_map(Block::ops));
        for name in self.history.drain(outer_names..) {
            self.taken.remove(&name);
        }
    }

    fn name_results(&mut self, op: Op<'_>) {
        let def = op.def();
        let results = op.results();
        if results.is_empty() {
            return;
        }
        self.hint.clear();
        if !self.generic {
            (def.name_result)(op, &mut self.hint);
            if self.hint.is_empty() && def.results.iter().any(|group| !group.label.is_empty()) {
                for (index, group) in def.results.iter().enumerate() {
                    let values = op.result_group(index);
                    if !values.is_empty() {
                        group.label.clone_into(&mut self.hint);
                        self.name_group(values);
                    }
                }
                return;
            }
        }
        self.name_group(results);
    }

    fn name_group(&mut self, group: Values<'_>) {
        if self.hint.is_empty() {
            self.names.set(group, "", Some(self.next.value));
            self.next.value += 1;
            return;
        }
        let stem = self.hint.len();
        while self.taken.contains(&*self.hint) {
            self.hint.truncate(stem);
            self.hint.push('_');
            self.hint.push_str(itoa::Buffer::new().format(self.next.conflict));
            self.next.conflict += 1;
        }
        self.taken.insert(self.hint.as_str().into());
        self.history.push(self.hint.as_str().into());
        self.names.set(group, &self.hint, None);
    }
}
