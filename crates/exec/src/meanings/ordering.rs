//! What orderings, scopes and fences mean.

use lowtide_ir::{ByteSlice, Name, Result, Type};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm;

use crate::decode::Decoder;
use crate::program::{Mode, Ordering, Scope, Spaces};

/// Either vendor's name for a scope, or that of PTX.
pub fn scope_named(name: &str) -> Scope {
    match name.trim_end_matches("one-as").trim_end_matches('-') {
        "singlethread" | "wavefront" => Scope::Wave,
        "workgroup" | "block" | "cta" => Scope::Block,
        "cluster" => Scope::Cluster,
        _ => Scope::Device,
    }
}

fn ordering(d: &Decoder<'_, '_, '_>, ordering: llvm::Ordering, scope: Option<Name>) -> Ordering {
    use llvm::Ordering::*;
    let scope = scope.map_or(Scope::Device, |name| scope_named(&d.cx[name].to_str_lossy()));
    // NVIDIA has no scope below the block.
    let is_widened = scope == Scope::Wave && d.loader.settings.chip.vendor == Vendor::Nvidia;
    Ordering {
        acquires: matches!(ordering, Acquire | AcqRel | SeqCst),
        releases: matches!(ordering, Release | AcqRel | SeqCst),
        scope: if is_widened { Scope::Block } else { scope },
    }
}

/// A volatile access is how older code says that another thread may be at the same address.
pub fn mode(d: &Decoder<'_, '_, '_>, stated: llvm::Ordering, scope: Option<Name>, is_volatile: bool) -> Mode {
    match stated {
        llvm::Ordering::NotAtomic if !is_volatile => Mode::Plain,
        _ => Mode::Atomic(ordering(d, stated, scope)),
    }
}

/// AMD's tags can limit a fence to some memories.
pub fn fence(d: &mut Decoder<'_, '_, '_>, op: llvm::Fence<'_>) -> Result<()> {
    let cx = op.cx;
    let given = op.attr("llvm.mmra");
    let tags = given.map_or(Vec::new(), |given| given.as_array(cx).map_or(vec![given], Vec::from));
    let tags = tags.into_iter().filter_map(|tag| llvm::MmraTag::of(cx, tag));
    let named: Vec<_> =
        tags.filter(|tag| cx[tag.prefix()].ends_with(b"-as")).map(|tag| tag.suffix()).collect();
    let covers = |name: &str| named.is_empty() || named.contains(&cx.name(name));
    let spaces = Spaces { global: covers("global"), workgroup: covers("local") };
    emit_fence(d, ordering(d, op.ordering(), op.syncscope()), spaces);
    Ok(())
}

pub fn emit_fence(d: &mut Decoder<'_, '_, '_>, ordering: Ordering, spaces: Spaces) {
    let runs_in_step = d.loader.settings.chip.vendor == Vendor::Amd;
    d.emit_for_order(move |step| step.fence(ordering, spaces, runs_in_step));
}

/// On AMD, a wait for loads straight to LDS counts the other accesses to global memory too. One moves up to 16 bytes.
pub fn count_vector_memory(d: &mut Decoder<'_, '_, '_>, pointer: Type, value: Type) -> Result<()> {
    if d.loader.has_loads_to_lds && llvm::address_space(d.cx, pointer) != Some(3) {
        let instructions = d.size_of(value)?.div_ceil(16);
        d.emit_for_order(move |step| step.count_vector_memory(instructions));
    }
    Ok(())
}
