//! Which members of a module use which, and its division into chunks that compile on their own.

use lowtide_ir::{Body, Op, OpId};
use lowtide_lower::WORKGROUP_SPACE;
use lowtide_targets::chips::Features;
use lowtide_targets::llvm;
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_kernel;

/// A chunk has a fixed cost, which this many ops outweigh.
const OPS_PER_CHUNK: usize = 700;
/// The division must not depend on the machine, or the output would.
const MOST_CHUNKS: usize = 8;

pub struct Program<'a> {
    pub module: Op<'a>,
    pub members: Vec<Member<'a>>,
    /// What the ops need of a chip between them.
    pub features: Features,
    has_debug_info: bool,
}

pub struct Member<'a> {
    pub op: Op<'a>,
    ops: usize,
    /// The members that it refers to.
    pub uses: Vec<usize>,
}

impl<'a> Program<'a> {
    pub fn new(module: Op<'a>) -> Self {
        let names =
            module.children().enumerate().filter_map(|(position, op)| Some((op.symbol_name()?, position)));
        let positions: FxHashMap<_, _> = names.collect();
        let mut features = Features::empty();
        let survey = |member: Op<'a>| {
            let mut ops = 0;
            let mut uses = Vec::new();
            member.walk(&mut |op| {
                ops += 1;
                features |= lowtide_targets::features_needed(op);
                uses.extend(op.symbol_uses().iter().filter_map(|path| positions.get(&path[0])));
            });
            Member { op: member, ops, uses }
        };
        let members = module.children().map(survey).collect();
        Self { module, members, features, has_debug_info: module.children().any(crate::lines::has_scope) }
    }

    pub fn kernels(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(|&member| is_kernel(self.members[member].op))
    }

    /// These members and all that they use, in the order of the module.
    pub fn closure(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut found: Vec<_> = roots.into_iter().collect();
        let mut seen: FxHashSet<_> = found.iter().copied().collect();
        let mut done = 0;
        while let Some(&member) = found.get(done) {
            found.extend(self.members[member].uses.iter().filter(|&&used| seen.insert(used)));
            done += 1;
        }
        found.sort_unstable();
        found
    }

    /// The most basic blocks that one of these members has, or one of all.
    pub fn most_blocks(&self, members: Option<&[OpId]>) -> usize {
        let blocks = |op: Op<'_>| op.nested().map_or(0, Body::block_count);
        let most = match members.zip(self.module.nested()) {
            Some((members, body)) => members.iter().map(|&op| blocks(body.op(self.module.cx, op))).max(),
            None => self.module.children().map(blocks).max(),
        };
        most.unwrap_or(0)
    }

    pub fn first_use(&self, symbol: &str) -> Option<Op<'a>> {
        let name = self.module.cx.name(symbol);
        let mut first = None;
        self.module.walk(&mut |op| {
            first = first.or(op.symbol_uses().iter().any(|path| path[0] == name).then_some(op))
        });
        first
    }

    /// The members of each chunk, or `None` for a chunk that is the whole module.
    pub fn chunks(&self) -> Vec<Option<Vec<OpId>>> {
        let kernels: Vec<_> = self.kernels().collect();
        let total: usize = kernels.iter().map(|&kernel| self.members[kernel].ops).sum();
        let count = (total / OPS_PER_CHUNK).min(MOST_CHUNKS).min(kernels.len());
        if count < 2 || self.has_debug_info || !self.members.iter().all(|member| may_be_repeated(member.op)) {
            return vec![None];
        }
        let mut roots = vec![Vec::new(); count];
        let mut before = 0;
        for kernel in kernels {
            roots[before * count / total].push(kernel);
            before += self.members[kernel].ops;
        }
        // The host may look for a global that no kernel uses.
        roots[0]
            .extend((0..self.members.len()).filter(|&member| self.members[member].op.is::<llvm::Global>()));
        let members =
            |roots| self.closure(roots).into_iter().map(|member| self.members[member].op.id).collect();
        roots.into_iter().filter(|roots| !roots.is_empty()).map(|roots| Some(members(roots))).collect()
    }
}

/// Whether each chunk that uses the member can have it. Copies of a private variable would drift apart.
fn may_be_repeated(member: Op<'_>) -> bool {
    let is_harmless = |global: llvm::Global<'_>| {
        global.constant() || global.space() == WORKGROUP_SPACE || !global.linkage().is_local()
    };
    member.is::<llvm::Func>() || member.to().is_some_and(is_harmless)
}
