//! What a pass is, what it is given, and the table that finds one by its name.

use lowtide_dialects::dlti;
use lowtide_ir::{Body, Context, Op, OpId, RegionId, Result};

use crate::{Options, PassOption};

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    /// The op that it must run on, or empty for any. Named for a module, it runs on each such op in that.
    pub anchor: &'static str,
    pub options: &'static [PassOption],
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Changes what the op holds and its attributes, but does not replace the op.
    Run(fn(Anchor<'_>, &Options) -> Result<()>),
    /// Gives the passes that this one stands for, as in `cse,gpu.module(canonicalize)`.
    Expand(fn(&Options) -> String),
}

/// The isolated op that a pass runs on. The ops around it are out of reach.
pub struct Anchor<'a> {
    pub cx: &'a Context,
    /// Holds the op itself. Its regions are in a body of their own.
    pub body: &'a mut Body,
    pub id: OpId,
    /// What the data layouts of the modules around it give to `index`.
    pub outer_index_width: Option<u32>,
}

impl<'a> Anchor<'a> {
    pub fn new(cx: &'a Context, body: &'a mut Body, id: OpId) -> Self {
        Self { cx, body, id, outer_index_width: None }
    }

    /// The width that the nearest data layout gives to `index`.
    pub fn index_width(&self) -> Option<u32> {
        dlti::index_width(self.op()).or(self.outer_index_width)
    }

    pub fn op(&self) -> Op<'_> {
        self.body.op(self.cx, self.id)
    }

    /// Runs `work` on the body and the regions of the op and of each isolated op inside it, in parallel.
    pub fn for_each_body(&mut self, work: impl Fn(&mut Body, &[RegionId]) + Sync) {
        let regions: Vec<_> = self.op().regions().map(|region| region.id).collect();
        if let Some(body) = self.body.nested_mut(self.id) {
            visit_bodies(self.cx, body, &regions, &work);
        }
    }
}

fn visit_bodies(
    cx: &Context,
    body: &mut Body,
    regions: &[RegionId],
    work: &(impl Fn(&mut Body, &[RegionId]) + Sync),
) {
    let weight = body.weight();
    let inner = body.isolated_mut().collect();
    cx.workers.map(inner, weight, |(body, regions)| visit_bodies(cx, body, regions, work));
    work(body, regions);
}

#[derive(Default)]
pub struct Passes(Vec<&'static Pass>);

impl Passes {
    pub fn add(&mut self, passes: &'static [Pass]) {
        self.0.extend(passes);
    }

    pub fn get(&self, name: &str) -> Option<&'static Pass> {
        self.iter().find(|pass| pass.name == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static Pass> {
        self.0.iter().copied()
    }
}
