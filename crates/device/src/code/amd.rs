//! Reads the metadata note of an AMD code object, version 4 or later.

use object::read::elf::{ElfFile64, SectionHeader as _};
use object::{LittleEndian as LE, elf};
use rmpv::Value;

use super::{AmdResources, Argument, KernelInfo};

const NT_AMDGPU_METADATA: u32 = 32;

pub fn kernels(code: &[u8]) -> Result<Vec<KernelInfo>, String> {
    let damaged = |error: object::Error| format!("the code object is damaged ({error})");
    let file = ElfFile64::<LE>::parse(code).map_err(damaged)?;
    if file.elf_header().e_machine.get(LE) != elf::EM_AMDGPU {
        return Err("it is an ELF file but no AMD code object; for NVIDIA, give PTX and not a cubin".into());
    }
    let mut kernels = None::<Vec<_>>;
    // lld keeps one note for each object that it links.
    for header in file.elf_section_table().iter() {
        for note in header.notes(LE, code).map_err(damaged)?.into_iter().flatten() {
            let note = note.map_err(damaged)?;
            if note.n_type(LE).0 == NT_AMDGPU_METADATA {
                kernels.get_or_insert_default().extend(listed(note.desc()).ok_or("its metadata is damaged")?);
            }
        }
    }
    kernels.ok_or("the code object has no metadata".into())
}

fn listed(mut note: &[u8]) -> Option<Vec<KernelInfo>> {
    let document = rmpv::decode::read_value_with_max_depth(&mut note, 32).ok()?;
    // As in amdgcn-amd-amdhsa--gfx942:xnack-.
    let chip = document["amdhsa.target"].as_str()?.splitn(5, '-').last()?.split(':').next()?;
    document["amdhsa.kernels"].as_array()?.iter().map(|entry| kernel(entry, chip)).collect()
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn kernel(entry: &Value, chip: &str) -> Option<KernelInfo> {
    let mut arguments = Vec::new();
    for argument in entry[".args"].as_array().into_iter().flatten() {
        let kind = argument[".value_kind"].as_str()?;
        if !kind.starts_with("hidden_") {
            let offset = number(&argument[".offset"])? as usize;
            let size = number(&argument[".size"])? as usize;
            arguments.push(Argument { offset, size, is_pointer: kind == "global_buffer" });
        }
    }
    let count = |key: &str| number(&entry[key]).unwrap_or(0);
    let required = &entry[".reqd_workgroup_size"];
    let required_block = || Some([number(&required[0])?, number(&required[1])?, number(&required[2])?]);
    Some(KernelInfo {
        name: entry[".name"].as_str()?.into(),
        chip: chip.into(),
        arguments,
        max_threads: number(&entry[".max_flat_workgroup_size"]),
        required_block: required_block().filter(|&block| block != [0; 3]),
        workgroup_bytes: count(".group_segment_fixed_size") as usize,
        amd: Some(AmdResources {
            vgprs: count(".vgpr_count"),
            agprs: count(".agpr_count"),
            sgprs: count(".sgpr_count"),
            vgpr_spills: count(".vgpr_spill_count"),
            sgpr_spills: count(".sgpr_spill_count"),
            private_bytes: count(".private_segment_fixed_size"),
            wave_size: count(".wavefront_size"),
        }),
    })
}
