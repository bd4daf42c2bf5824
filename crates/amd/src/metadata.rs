//! What a code object tells the runtime about its kernels and their arguments.

use lowtide_dialects::function::argument_attrs;
use lowtide_ir::ByteSlice;
use lowtide_targets::llvm;
use rmpv::Value;

use crate::abi::has_whole_blocks;
use crate::{Kernel, Target};

/// The hidden arguments that have one for each axis, with the offset of the first and the size of each.
const HIDDEN: [(&str, u32, u32); 4] =
    [("block_count", 0, 4), ("group_size", 12, 2), ("remainder", 18, 2), ("global_offset", 40, 8)];
const SPACES: [&str; 6] = ["generic", "global", "region", "local", "constant", "private"];

fn map(mut entries: Vec<(&str, Value)>) -> Value {
    entries.sort_by_key(|entry| entry.0);
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

fn argument(offset: u32, size: u32, kind: &str) -> Vec<(&'static str, Value)> {
    vec![(".offset", offset.into()), (".size", size.into()), (".value_kind", kind.into())]
}

fn arguments(kernel: &Kernel<'_>) -> Vec<Value> {
    let op = kernel.function.op;
    let mut all = Vec::new();
    for (number, (parameter, &offset)) in
        kernel.function.parameters.iter().zip(&kernel.frame.parameter_offsets).enumerate()
    {
        let attr = |name| argument_attrs(op, number)?.get(op.cx, name);
        let space = llvm::address_space(op.cx, parameter.ty).filter(|_| !parameter.is_in_memory);
        let name = space.and_then(|space| SPACES.get(space as usize).copied());
        let kind = match name {
            Some("local") => "dynamic_shared_pointer",
            _ if space.is_some() => "global_buffer",
            _ => "by_value",
        };
        let mut entries = argument(offset, parameter.bytes, kind);
        entries.extend(name.map(|name| (".address_space", name.into())));
        if name == Some("local") {
            entries.push((
                ".pointee_align",
                attr("llvm.align").and_then(|bytes| bytes.as_int(op.cx)).unwrap_or(1).into(),
            ));
        }
        let access = [("llvm.readonly", "read_only"), ("llvm.writeonly", "write_only")]
            .into_iter()
            .find(|row| attr(row.0).and(attr("llvm.noalias")).is_some());
        entries.extend(access.map(|row| (".actual_access", row.1.into())));
        all.push(map(entries));
    }
    if kernel.code.inputs.has_hidden_arguments {
        let by_axis = HIDDEN.into_iter().flat_map(|(name, offset, size)| {
            ["x", "y", "z"]
                .into_iter()
                .zip(0..)
                .map(move |(axis, step)| (format!("{name}_{axis}"), offset + step * size, size))
        });
        let others = [("grid_dims".into(), 64, 2)]
            .into_iter()
            .chain(kernel.frame.has_dynamic_lds.then(|| ("dynamic_lds_size".into(), 120, 4)));
        all.extend(by_axis.chain(others).map(|(name, offset, size)| {
            map(argument(kernel.frame.hidden_offset() + offset, size, &format!("hidden_{name}")))
        }));
    }
    all
}

fn entry(kernel: &Kernel<'_>, target: &Target) -> Value {
    let op = kernel.function.op;
    let code = &kernel.code;
    let name = kernel.name().to_str_lossy();
    let alignments = kernel.function.parameters.iter().map(|parameter| parameter.alignment);
    let mut entries = vec![
        (".args", arguments(kernel).into()),
        (".group_segment_fixed_size", kernel.frame.lds_bytes.into()),
        (
            ".kernarg_segment_align",
            alignments.fold(if code.inputs.has_hidden_arguments { 8 } else { 4 }, u32::max).into(),
        ),
        (".kernarg_segment_size", kernel.argument_bytes().into()),
        (".max_flat_workgroup_size", target.most_threads(op).into()),
        (".name", (*name).into()),
        (".private_segment_fixed_size", code.scratch_bytes.into()),
        (".sgpr_count", kernel.scalar_count().into()),
        (".sgpr_spill_count", code.spills[0].into()),
        (".symbol", format!("{name}.kd").into()),
        (".uses_dynamic_stack", false.into()),
        (".vgpr_count", kernel.vector_count().into()),
        (".vgpr_spill_count", code.spills[1].into()),
        (".wavefront_size", target.chip.wave_size.into()),
    ];
    entries.push(if target.family == crate::isa::Family::Cdna {
        (".agpr_count", kernel.registers[2].into())
    } else {
        (".workgroup_processor_mode", 1.into())
    });
    entries.extend(target.block_size(op).map(|sizes| (".reqd_workgroup_size", sizes.into_iter().collect())));
    entries.extend(has_whole_blocks(op).then(|| (".uniform_work_group_size", 1.into())));
    map(entries)
}

pub fn metadata(kernels: &[Kernel<'_>], target: &Target) -> Value {
    let kernels = kernels.iter().map(|kernel| entry(kernel, target)).collect();
    map(vec![
        ("amdhsa.kernels", kernels),
        ("amdhsa.target", target.id().into()),
        ("amdhsa.version", [1, 2].into_iter().collect()),
    ])
}
