//! `inline`: calls are expanded from the top down, so the work is that of the code that comes out.

use lowtide_dialects::{cf, func};
use lowtide_ir::{
    Block, Body, Context, Loc, Location, Mapping, Name, Op, OpId, RegionId, SymbolTable, Traits, Types,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::rewriter::Ids;
use crate::symbol_dce::{References, is_private};
use crate::{Action, Anchor, Options, Pass, PassOption, Rewriter, canonicalize, ops_in};

/// How many ops inlining may add to one symbol table. Past that, calls stay calls.
const GROWTH: usize = 1 << 20;

pub(crate) const PASS: Pass = Pass {
    name: "inline",
    summary: "Replaces each func.call by the function, unless that leads to recursion",
    anchor: "",
    options: &[
        PassOption::one_of("default-pipeline", &["canonicalize", ""], "What is run afterwards"),
        PassOption::number(
            "max-iterations",
            0,
            i64::MAX,
            "4",
            "The most rounds; the first, which always runs, inlines everything",
        ),
    ],
    action: Action::Run(run),
};

fn run(mut anchor: Anchor<'_>, options: &Options) -> lowtide_ir::Result<()> {
    lowtide_ir::ensure!(anchor.op().has(Traits::SYMBOL_TABLE), anchor.op(), "has no functions for 'inline'");
    let cx = anchor.cx;
    inline_table(cx, anchor.body, anchor.id);
    if !options.text("default-pipeline").is_empty() {
        anchor.for_each_body(|body, regions| {
            canonicalize::simplify(cx, body, regions, crate::greedy::ROUNDS, true)
        });
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Callee<'a> {
    function: func::Func<'a>,
    /// Its affine ops may use its arguments as symbols, which only the top of an affine scope is sure to give.
    is_affine: bool,
}

/// The functions that have a body and reach no recursion, found by peeling the call graph from its leaves.
fn callees(table: Op<'_>) -> FxHashMap<Name, Callee<'_>> {
    let functions = table.children().filter_map(Op::to::<func::Func>);
    let functions: Vec<_> =
        functions.filter(|function| !function.body().is_empty() && !function.no_inline()).collect();
    let positions: FxHashMap<_, _> = functions.iter().map(|function| function.sym_name()).zip(0..).collect();
    let mut waiting = vec![0usize; functions.len()];
    let mut callers = vec![Vec::new(); functions.len()];
    let mut is_affine = vec![false; functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        function.walk(&mut |op| {
            is_affine[caller] |= op.def().dialect() == "affine";
            if let Some(&callee) = op.to::<func::Call>().and_then(|call| positions.get(&call.callee())) {
                waiting[caller] += 1;
                callers[callee as usize].push(caller);
            }
        });
    }
    let mut ready: Vec<_> = (0..functions.len()).filter(|&function| waiting[function] == 0).collect();
    let mut found = FxHashMap::default();
    while let Some(next) = ready.pop() {
        found.insert(
            functions[next].sym_name(),
            Callee { function: functions[next], is_affine: is_affine[next] },
        );
        for &caller in &callers[next] {
            waiting[caller] -= 1;
            ready.extend((waiting[caller] == 0).then_some(caller));
        }
    }
    found
}

fn inline_table(cx: &Context, body: &mut Body, table: OpId) {
    let owner = body.op(cx, table);
    let symbols = SymbolTable::new(owner);
    let callees = callees(owner);
    let may_go = |op: Op<'_>| {
        is_private(op) && op.to::<func::Func>().is_some_and(|function| !function.body().is_empty())
    };
    let mut pending: Vec<_> = owner.children().filter(|&member| !may_go(member)).collect();
    pending.reverse();
    let mut kept: FxHashSet<_> = pending.iter().map(|member| member.id).collect();
    let mut references = References::default();
    let mut expanded = Vec::new();
    let mut budget = GROWTH;
    while let Some(member) = pending.pop() {
        match expand(member, &callees, &mut budget) {
            Some((regions, inside)) => {
                let top = regions
                    .iter()
                    .flat_map(|&region| inside.region(cx, region).blocks())
                    .flat_map(Block::ops);
                top.for_each(|op| references.scan(cx, op));
                references.scan_shell(cx, member);
                expanded.push((member.id, regions, inside));
            }
            None => references.scan(cx, member),
        }
        let referred = references.found.drain(..).filter_map(|path| symbols.get(path[0]));
        pending.extend(referred.filter(|other| kept.insert(other.id)));
    }
    let members: Vec<_> =
        owner.children().map(|member| (member.id, member.has(Traits::SYMBOL_TABLE))).collect();
    let Some(inside) = body.nested_mut(table) else { return };
    expanded.into_iter().for_each(|(member, regions, nested)| inside.set_nested(member, &regions, nested));
    for (member, is_table) in members {
        if !kept.contains(&member) {
            inside.unlink_op(member);
        } else if is_table {
            inline_table(cx, inside, member);
        }
    }
}

/// A copy of the function's regions with its calls expanded, if it has any.
fn expand(
    function: Op<'_>,
    callees: &FxHashMap<Name, Callee<'_>>,
    budget: &mut usize,
) -> Option<(Vec<RegionId>, Body)> {
    let cx = function.cx;
    let original = function.nested().filter(|_| function.has(Traits::FUNCTION))?;
    let regions: Vec<_> = function.regions().map(|region| region.id).collect();
    let calls = ops_in(cx, original, &regions).into_iter().map(|op| original.op(cx, op));
    // Taking the last call first means that splitting a block moves each op once.
    let mut calls: Vec<_> =
        calls.filter(|op| op.is::<func::Call>()).map(|call| (call.id, call.loc())).collect();
    let mut body = (!calls.is_empty()).then(|| original.clone())?;
    let mut rewriter = Rewriter::new(cx, &mut body);
    while let Some((id, site)) = calls.pop() {
        let Some(call) = rewriter.get(id).to::<func::Call>().filter(|call| !call.no_inline()) else {
            continue;
        };
        let Some(&callee) = callees.get(&call.callee()).filter(|&&callee| fits(call, callee)) else {
            continue;
        };
        let Some(left) = budget.checked_sub(callee.function.nested().map_or(0, Body::weight)) else {
            continue;
        };
        *budget = left;
        calls.extend(replace_call(&mut rewriter, id, callee.function, site).into_iter().map(|op| (op, site)));
    }
    rewriter.finish();
    Some((regions, body))
}

fn fits(call: func::Call<'_>, callee: Callee<'_>) -> bool {
    let is_straight = |body: lowtide_ir::Region<'_>| {
        !body.has_several_blocks() && body.terminator().is_some_and(Op::is::<func::Return>)
    };
    call.parent().is_none_or(|parent| {
        let may_branch =
            !parent.is_unregistered() && parent.def().regions.iter().all(|def| !def.form.single_block);
        (may_branch || is_straight(callee.function.body()))
            && (!callee.is_affine || parent.has(Traits::AFFINE_SCOPE))
    })
}

/// Returns the ops that were added.
fn replace_call(rewriter: &mut Rewriter<'_>, call: OpId, callee: func::Func<'_>, site: Loc) -> Vec<OpId> {
    let cx = rewriter.cx;
    let arguments = Ids::from(rewriter.get(call).operands().ids);
    rewriter.stand_before(call);
    let region = rewriter.clone_region(callee.body(), &mut Mapping::default());
    let added = ops_in(cx, rewriter.body, &[region]);
    for &op in &added {
        let loc = rewriter.get(op).loc();
        let both = Location::CallSite { callee: loc.to_attr(cx), caller: site.to_attr(cx) };
        rewriter.body.set_loc(op, loc.with_written(cx.location(both)));
    }
    let copy = rewriter.body.region(cx, region);
    let blocks: Vec<_> = copy.blocks().map(|block| block.id).collect();
    let returns: Vec<_> =
        copy.blocks().filter_map(|block| block.last()?.to::<func::Return>()).map(|op| op.id).collect();
    if let ([only], [_]) = (&blocks[..], &returns[..]) {
        rewriter.replace_with_block(call, *only, &arguments);
        return added;
    }

    let Some(head) = rewriter.block else { return added };
    let types: Types = rewriter.get(call).results().types().collect();
    let tail = rewriter.new_block(&types);
    while let Some(later) = rewriter.get(call).next().map(|op| op.id) {
        rewriter.body.unlink_op(later);
        rewriter.body.insert_op(later, tail, None);
    }
    for &block in blocks[1..].iter().chain([&tail]).rev() {
        rewriter.body.unlink_block(block);
        rewriter.body.insert_block_after(head, block);
    }
    rewriter.splice(blocks[0], &arguments);
    rewriter.replace(call, &Ids::from(rewriter.body.arguments(tail)));
    for exit in returns {
        let values = Ids::from(rewriter.get(exit).operands().ids);
        rewriter.stand_before(exit);
        cf::branch(rewriter, tail, &values);
        rewriter.body.unlink_op(exit);
    }
    added
}
