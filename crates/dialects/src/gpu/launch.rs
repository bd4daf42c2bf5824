//! A kernel that is written where it is launched.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, Traits, Type, Value, Values};
use lowtide_syntax::{Argument, Hook, OpState, Parser, Printer, RegionStyle};

use super::function::{parse_buffers, print_buffers, verify_buffers};
use super::host::{parse_async, print_async};
use super::{Count, Query, TOKEN};
use crate::function::types_match;

/// What the first arguments of the body are, three of each. The last two come only with clusters.
pub const LAUNCH_ARGUMENTS: [Query; 6] =
    [Query::BlockId, Query::ThreadId, Query::GridDim, Query::BlockDim, Query::ClusterId, Query::ClusterDim];

ops! {
    /// Its body takes [`LAUNCH_ARGUMENTS`], then the workgroup buffers, then the private ones.
    Launch = "gpu.launch" {
        operands {
            dependencies: Many(TOKEN),
            grid_x: One(INDEX), grid_y: One(INDEX), grid_z: One(INDEX),
            block_x: One(INDEX), block_y: One(INDEX), block_z: One(INDEX),
            cluster_x: Maybe(INDEX), cluster_y: Maybe(INDEX), cluster_z: Maybe(INDEX),
            shared_bytes: Maybe(I32),
            stream: Maybe(ANY),
        }
        props {
            module: Maybe(FlatSymbol),
            function: Maybe(FlatSymbol),
            workgroup_count "workgroup_attributions": Defaulted(Count),
            cooperative: Flag(Unit),
        }
        results { token: Maybe(TOKEN) }
        regions { body: One(SOME_BLOCKS) }
        syntax: "{@gpu_launch module function workgroup_count cooperative}{attrs}",
        traits: Traits::AFFINE_SCOPE.union(Traits::ALLOCATION_SCOPE),
        effects: &[Nested, MayTrap],
        loose_props: &[workgroup_count],
        later_props: &[cooperative],
        later: &[Later::Operands(stream)],
        verify: verify_launch,
    }

    Terminator = "gpu.terminator" {
        syntax: "{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        parents: &["gpu.launch"],
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "gpu_launch", parse: parse_launch, print: print_launch }];

/// Each clause's word, the operand group of its x size, and where its ids and its sizes are among the arguments.
const CLAUSES: [(&str, u8, usize, usize); 3] =
    [("clusters", 7, 12, 15), ("blocks", 1, 0, 6), ("threads", 4, 3, 9)];

impl<'a> Launch<'a> {
    pub fn grid(self) -> [Value<'a>; 3] {
        [self.grid_x(), self.grid_y(), self.grid_z()]
    }

    pub fn block_size(self) -> [Value<'a>; 3] {
        [self.block_x(), self.block_y(), self.block_z()]
    }

    pub fn cluster(self) -> Option<[Value<'a>; 3]> {
        Some([self.cluster_x()?, self.cluster_y()?, self.cluster_z()?])
    }

    fn query_count(self) -> usize {
        if self.cluster().is_some() { 18 } else { 12 }
    }

    /// The arguments of the body that [`LAUNCH_ARGUMENTS`] describes.
    pub fn queries(self) -> Values<'a> {
        self.body().arguments().slice(..self.query_count())
    }

    pub fn workgroup_buffers(self) -> Values<'a> {
        self.body().arguments().slice(self.query_count()..).slice(..self.workgroup_count())
    }

    pub fn private_buffers(self) -> Values<'a> {
        self.body().arguments().slice(self.query_count() + self.workgroup_count()..)
    }
}

fn parse_launch<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Launch::SLOT;
    let mut names = [None; 18];
    parse_async(p, op, &[slot.dependencies, slot.token])?;
    if p.eat(b'<') {
        op.add_operands(slot.stream, &[p.operand()?]);
        op.add_types(slot.stream, &[p.colon_type()?]);
        p.expect(b'>')?;
    }
    for (word, group, ids, sizes) in CLAUSES.into_iter().skip((p.peek_keyword() != "clusters").into()) {
        p.expect_keyword(word)?;
        let loc = p.loc();
        let written = p.collect::<_, Vec<_>>(b'(', b')', Parser::value_name)?;
        ensure!(written.len() == 3, loc, "expected three names");
        p.expect_keyword("in")?;
        for axis in 0..3 {
            p.expect(if axis == 0 { b'(' } else { b',' })?;
            (names[ids + axis], names[sizes + axis]) = (Some(written[axis]), Some(p.value_name()?));
            p.expect(b'=')?;
            op.add_operands(Slot::Operand(group + axis as u8), &[p.operand()?]);
        }
        p.expect(b')')?;
    }
    if p.eat_keyword("dynamic_shared_memory_size") {
        op.add_operands(slot.shared_bytes, &[p.operand()?]);
    }
    for (word, prop) in [("module", slot.module), ("function", slot.function)] {
        if p.eat_keyword(word) {
            op.set(prop, p.between(b'(', b')', Parser::symbol_name)?);
        }
    }
    op.set(slot.cooperative, p.eat_keyword("cooperative"));
    let mut arguments: Vec<_> =
        names.into_iter().flatten().map(|name| Argument::new(name, Type::INDEX)).collect();
    let workgroup = parse_buffers(p, op, "workgroup", None)?;
    op.set(slot.workgroup_count, workgroup.len());
    arguments.extend(workgroup);
    arguments.extend(parse_buffers(p, op, "private", None)?);
    p.region(op, &arguments)
}

fn print_launch<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let launch = Launch(op);
    let slot = Launch::SLOT;
    if launch.token().is_some() || !launch.dependencies().is_empty() {
        p.text(" ");
        print_async(p, op, &[slot.dependencies, slot.token]);
    }
    if let Some(stream) = launch.stream() {
        p.enclosed(" <", " : ", [stream], Printer::value);
        p.enclosed("", ">", [stream.ty()], Printer::ty);
    }
    for (word, group, ids, sizes) in CLAUSES.into_iter().skip(launch.cluster().is_none().into()) {
        write!(p, " {word}");
        p.enclosed("(", ")", launch.queries().slice(ids..ids + 3).iter(), Printer::value);
        p.enclosed(" in (", ")", 0..3, |p, axis| {
            p.value(launch.queries().at(sizes + axis));
            p.text(" = ");
            p.values(op.operand_group(usize::from(group) + axis));
        });
    }
    if let Some(bytes) = launch.shared_bytes() {
        p.text(" dynamic_shared_memory_size ");
        p.value(bytes);
    }
    for (opening, name) in [(" module(", launch.module()), (" function(", launch.function())] {
        name.into_iter().for_each(|name| p.enclosed(opening, ")", [name], Printer::symbol_name));
    }
    if launch.cooperative() {
        p.text(" cooperative");
    }
    print_buffers(p, "workgroup", launch.workgroup_buffers(), None);
    print_buffers(p, "private", launch.private_buffers(), None);
    p.text(" ");
    p.region(launch.body(), RegionStyle { arguments: false, terminators: true });
}

/// Checks that a launch has all three cluster sizes or none.
pub(super) fn verify_cluster(op: Op<'_>, sizes: [Option<Value<'_>>; 3]) -> Result<()> {
    ensure!(matches!(sizes.iter().flatten().count(), 0 | 3), op, "cluster size must be all present");
    Ok(())
}

fn verify_launch(op: Launch<'_>) -> Result<()> {
    verify_cluster(*op, [op.cluster_x(), op.cluster_y(), op.cluster_z()])?;
    verify_buffers(*op, op.body().entry(), op.query_count(), op.workgroup_count())?;
    types_match(*op, "region argument", op.queries(), &[Type::INDEX; 18][..op.query_count()])?;
    let mut exits =
        op.body().blocks().filter_map(|block| block.last()).filter(|last| last.successors().len() == 0);
    if let Some(exit) = exits.find(|exit| !exit.is::<Terminator>()) {
        bail!(exit, "ends a 'gpu.launch', which needs 'gpu.terminator' or a terminator with successors");
    }
    Ok(())
}
