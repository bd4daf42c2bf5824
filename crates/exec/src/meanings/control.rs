//! Branches, returns, launches, the stack, and the ways in which a thread stops early.

use lowtide_dialects::gpu;
use lowtide_ir::{ByteSlice, Result, bail};
use lowtide_targets::llvm;

use super::calls::Call;
use super::{External, Rule, printf, promises};
use crate::decode::Decoder;
use crate::machine::Stream;
use crate::program::{Class, End, LaunchRequest, Mode, Pool, Register, Request};

pub static RULES: &[Rule] = rules![
    llvm::Br => |d, op| {
        let edge = d.edge((op.target(), op.arguments()));
        end(d, End::Jump(edge))
    },
    llvm::CondBr => branch,
    llvm::Switch => switch,
    llvm::Return => leave,
    llvm::Unreachable => |d, _| end(d, End::Trap("reaches code that is marked unreachable")),
    llvm::Alloca => allocate,
    gpu::LaunchFunc => launch,
];

pub static EXTERNALS: &[External] = externals![
    "llvm.trap" | "llvm.ubsantrap" | "llvm.debugtrap" | "abort" => |d, _| end(d, End::Trap("traps")),
    "llvm.nvvm.exit" | "llvm.amdgcn.endpgm" => |d, _| end(d, End::Exit),
    "__assertfail" => fail_assertion,
    "llvm.stacksave" => |d, _| Ok(mark_stack(d)),
    "llvm.stackrestore" => |d, call| call.scalars(d).map(|[mark]| d.request(Request::UnwindStack { mark })),
    "llvm.assume" => |d, call| call.scalars(d).map(|[condition]| promises::check_assumption(d, condition)),
    "llvm.expect" | "llvm.expect.with.probability" | "llvm.ssa.copy" | "llvm.annotation" | "llvm.ptr.annotation"
        | "llvm.launder.invariant.group" | "llvm.strip.invariant.group" | "llvm.threadlocal.address"
        => |d, call| Ok(call.argument(d, 0)?.registers.clone()),
    "llvm.is.constant" | "llvm.invariant.start" => |d, _| Ok(d.constant(0)),
    // Hints to the optimiser and the caches.
    "llvm.lifetime.start" | "llvm.lifetime.end" | "llvm.invariant.end" | "llvm.var.annotation" | "llvm.prefetch"
        | "llvm.donothing" | "llvm.sideeffect" => |_, _| Ok(()),
];

pub fn end(d: &mut Decoder<'_, '_, '_>, end: End) -> Result<()> {
    d.end(end);
    Ok(())
}

/// What a function does before its first op.
pub fn enter(d: &mut Decoder<'_, '_, '_>) {
    promises::check_parameter_ranges(d);
    // The lanes of a wave share its stack, which it gives up by itself once all have returned.
    if d.is_host && d.op.children().any(|op| op.is::<llvm::Alloca>()) {
        d.stack_mark = Some(mark_stack(d));
    }
}

fn mark_stack(d: &mut Decoder<'_, '_, '_>) -> Register {
    let result = d.register();
    d.request(Request::MarkStack { result });
    result
}

fn allocate(d: &mut Decoder<'_, '_, '_>, op: llvm::Alloca<'_>) -> Result<Register> {
    let size = d.size_of(op.element())?;
    let bytes = d.map([d.scalar(op.count())], move |[count]| count.saturating_mul(size));
    let result = d.register();
    d.request(Request::Allocate { bytes, pool: Pool::Stack, result });
    Ok(result)
}

fn leave(d: &mut Decoder<'_, '_, '_>, op: llvm::Return<'_>) -> Result<()> {
    let values = d.all(op.operands());
    if let Some((global, value)) = d.initializes.zip(op.value()) {
        let address = d.constant(global);
        d.store(value.ty(), &values, address, 1, Mode::Plain)?;
    }
    if let Some(mark) = d.stack_mark {
        d.request(Request::UnwindStack { mark });
    }
    end(d, End::Return(values))
}

fn branch(d: &mut Decoder<'_, '_, '_>, op: llvm::CondBr<'_>) -> Result<()> {
    let if_true = d.edge((op.if_true(), op.true_arguments()));
    let if_false = d.edge((op.if_false(), op.false_arguments()));
    let condition = d.in_class(d.scalar(op.condition()), Class::Narrow);
    end(d, End::Branch { condition, if_true, if_false })
}

fn switch(d: &mut Decoder<'_, '_, '_>, op: llvm::Switch<'_>) -> Result<()> {
    let width = d.narrow_bits(op.value().ty())?;
    let default = d.edge((op.default(), op.default_arguments()));
    let values = op.case_values().into_iter().flat_map(|values| values.ints(op.cx));
    let case = |(value, branch)| (lowtide_ir::number::truncate(value as u64, width), d.edge(branch));
    let mut cases: Vec<_> = values.zip(op.branches().skip(1)).map(case).collect();
    cases.sort_by_key(|case| case.0);
    end(d, End::Switch { value: d.scalar(op.value()), cases, default })
}

fn launch(d: &mut Decoder<'_, '_, '_>, op: gpu::LaunchFunc<'_>) -> Result<()> {
    let Some((kernel, function)) = d.loader.find_kernel(op.kernel()).filter(|_| d.is_host) else {
        bail!(op, "can only be run by the host, on a kernel whose source is in this file");
    };
    let widths =
        function.signature().parameters.iter().map(|&ty| d.widths(ty)).collect::<Result<Vec<_>>>()?.concat();
    let passed = d.all(op.arguments());
    if passed.len() != widths.len() {
        bail!(op, "passes {} scalars, and its kernel takes {}", passed.len(), widths.len());
    }
    // The kernel's index may be narrower than the host's.
    let arguments =
        passed.iter().zip(widths).map(|(&value, width)| d.repack(&[value], &[64], [width])[0]).collect();
    let shared_bytes = match op.shared_bytes() {
        Some(bytes) => d.scalar(bytes),
        None => d.constant(0),
    };
    let sizes = |sizes: [_; 3]| sizes.map(|size| d.scalar(size));
    let grid = sizes(op.grid());
    let block = sizes(op.block_size());
    let cluster = op.cluster().map(sizes);
    d.request(Request::Launch(Box::new(LaunchRequest {
        kernel,
        grid,
        block,
        cluster,
        shared_bytes,
        stream: op.stream().and_then(|stream| d.registers(stream).first().copied()),
        arguments,
    })));
    Ok(())
}

/// The other threads of the block run on, and may fail too.
fn fail_assertion(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let [message, file, line, function] = call.scalars(d)?;
    let loc = d.loc();
    let site = d.loader.site(loc);
    d.emit(move |step| {
        for lane in step.active {
            let [message, file, function] = [message, file, function]
                .map(|text| printf::c_string(step, lane, step.get(text, lane), site));
            let [message, file, function] = [&message, &file, &function].map(|text| text.as_bstr());
            let grid = step.block.grid;
            let line = step.get(line, lane);
            let [bx, by, bz] = step.block.position;
            let [x, y, z] = grid.thread_ids[step.first_thread + lane];
            let place = if grid.is_host {
                String::new()
            } else {
                format!("block: [{bx},{by},{bz}], thread: [{x},{y},{z}] ")
            };
            let text = format!("{file}:{line}: {function}: {place}Assertion `{message}` failed.\n");
            step.block.printed[Stream::Errors as usize].extend(text.bytes());
            step.fail(loc, lane, |who| format!("{who} fails this assertion: {message}"));
        }
    });
    end(d, End::Exit)
}
