//! A token becomes the stream that its work was put on.

use lowtide_dialects::gpu;
use lowtide_ir::{Op, Result, ValueId};
use lowtide_targets::llvm;

use crate::{Lowering, Outputs};

pub fn call(out: &mut Lowering<'_>, name: &str, arguments: &[ValueId]) -> Result<()> {
    out.call_external(name, arguments, None).map(drop)
}

fn create(out: &mut Lowering<'_>, name: &str) -> Result<ValueId> {
    out.call_library(name, &[], llvm::pointer(out.cx, 0))
}

/// The streams that an op depends on, each once.
fn dependencies(op: Op<'_>, out: &mut Lowering<'_>) -> Outputs {
    let mut streams = out.values(op.operand_group(0));
    let mut seen = rustc_hash::FxHashSet::default();
    streams.retain(|stream| seen.insert(*stream));
    streams
}

/// Holds back what is put on `stream` from now on, until the work that is on `others` is done.
fn follow(out: &mut Lowering<'_>, stream: ValueId, others: &[ValueId]) -> Result<()> {
    for &other in others {
        let event = create(out, "mgpuEventCreate")?;
        call(out, "mgpuEventRecord", &[event, other])?;
        call(out, "mgpuStreamWaitEvent", &[stream, event])?;
        call(out, "mgpuEventDestroy", &[event])?;
    }
    Ok(())
}

pub fn wait(op: gpu::Wait<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let streams = dependencies(*op, out);
    if op.token().is_some() {
        let joined = create(out, "mgpuStreamCreate")?;
        return follow(out, joined, &streams).map(|()| [joined][..].into());
    }
    for stream in streams {
        call(out, "mgpuStreamSynchronize", &[stream])?;
        call(out, "mgpuStreamDestroy", &[stream])?;
    }
    Ok(Outputs::new())
}

/// Whether the op neither waits for a token nor gives one.
pub fn is_plain(op: Op<'_>) -> bool {
    op.operand_group(0).is_empty() && !gives_token(op)
}

fn gives_token(op: Op<'_>) -> bool {
    !op.result_group(op.def().results.len() - 1).is_empty()
}

/// Has `emit` put the op's work on a stream that follows its dependencies, and return its results but the token.
/// If the op gives no token, the host then waits for that work.
pub fn on_stream(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    emit: impl FnOnce(&mut Lowering<'_>, ValueId) -> Result<Outputs>,
) -> Result<Outputs> {
    let streams = dependencies(op, out);
    let stream = match streams.split_first() {
        Some((&first, others)) => follow(out, first, others).map(|()| first)?,
        None => create(out, "mgpuStreamCreate")?,
    };
    let mut results = emit(out, stream)?;
    if gives_token(op) {
        results.push(stream);
        return Ok(results);
    }
    call(out, "mgpuStreamSynchronize", &[stream])?;
    if streams.is_empty() {
        call(out, "mgpuStreamDestroy", &[stream])?;
    }
    Ok(results)
}

/// The same for a call that is complete when it returns, and so can do with a null stream.
pub fn on_stream_or_null(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    emit: impl FnOnce(&mut Lowering<'_>, ValueId) -> Result<Outputs>,
) -> Result<Outputs> {
    if !is_plain(op) {
        return on_stream(op, out, emit);
    }
    let null = out.zero(llvm::pointer(op.cx, 0));
    emit(out, null)
}
