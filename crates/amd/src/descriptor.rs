//! The 64 bytes that say how to launch a kernel, as fields that both the object and the listing are made from.

use crate::isa::Family;
use crate::{Kernel, Target};

/// The words that hold fields.
const RESOURCES_3: usize = 11;
const RESOURCES_1: usize = 12;
const RESOURCES_2: usize = 13;
const PROPERTIES: usize = 14;

/// Where it has the distance to the code.
pub const ENTRY_OFFSET: u64 = 16;

pub struct Field {
    /// Its directive, after `.amdhsa_`.
    pub name: &'static str,
    pub value: u32,
    word: usize,
    bits: u32,
}

pub fn fields(kernel: &Kernel<'_>, target: &Target) -> Vec<Field> {
    let family = target.family;
    let inputs = kernel.code.inputs;
    let plain = |name, value: u32, word, shift: u32| Field { name, value, word, bits: value << shift };
    let blocks = |count: u32, size: u32| count.max(1).div_ceil(size) - 1;
    let scalar_blocks = if family == Family::Cdna { blocks(kernel.scalar_count(), 8) } else { 0 };
    let [singles, others] = target.denormal_modes(kernel.function.op);
    let mut fields = vec![
        plain("group_segment_fixed_size", kernel.frame.lds_bytes, 0, 0),
        plain("private_segment_fixed_size", kernel.code.scratch_bytes, 1, 0),
        plain("kernarg_size", kernel.argument_bytes(), 2, 0),
        plain("user_sgpr_count", inputs.user_registers, RESOURCES_2, 1),
        plain("user_sgpr_dispatch_ptr", inputs.has_dispatch.into(), PROPERTIES, 1),
        plain("user_sgpr_kernarg_segment_ptr", inputs.has_arguments.into(), PROPERTIES, 3),
        plain("enable_private_segment", (kernel.code.scratch_bytes > 0).into(), RESOURCES_2, 0),
        plain("system_sgpr_workgroup_id_x", inputs.block_ids[0].into(), RESOURCES_2, 7),
        plain("system_sgpr_workgroup_id_y", inputs.block_ids[1].into(), RESOURCES_2, 8),
        plain("system_sgpr_workgroup_id_z", inputs.block_ids[2].into(), RESOURCES_2, 9),
        plain("system_vgpr_workitem_id", inputs.last_thread_axis, RESOURCES_2, 11),
        Field {
            name: "next_free_vgpr",
            value: kernel.vector_count(),
            word: RESOURCES_1,
            bits: blocks(kernel.vector_count(), 8),
        },
        Field {
            name: "next_free_sgpr",
            value: kernel.registers[0],
            word: RESOURCES_1,
            bits: scalar_blocks << 6,
        },
        Field { name: "reserve_vcc", value: kernel.uses_vcc.into(), word: RESOURCES_1, bits: 0 },
        plain("float_denorm_mode_32", singles, RESOURCES_1, 16),
        plain("float_denorm_mode_16_64", others, RESOURCES_1, 18),
    ];
    if family != Family::Rdna4 {
        fields.extend([plain("dx10_clamp", 1, RESOURCES_1, 21), plain("ieee_mode", 1, RESOURCES_1, 23)]);
    }
    if family == Family::Cdna {
        let vectors = kernel.registers[1];
        fields.push(Field {
            name: "accum_offset",
            value: vectors.next_multiple_of(4),
            word: RESOURCES_3,
            bits: blocks(vectors, 4),
        });
    } else {
        let cache_lines =
            (kernel.bytes.len() as u32).div_ceil(128).min(if family == Family::Rdna3 { 63 } else { 255 });
        fields.extend([
            plain("wavefront_size32", 1, PROPERTIES, 10),
            plain("workgroup_processor_mode", 1, RESOURCES_1, 29),
            plain("memory_ordered", 1, RESOURCES_1, 30),
            plain("forward_progress", 1, RESOURCES_1, 31),
            plain("inst_pref_size", cache_lines, RESOURCES_3, 4),
        ]);
    }
    fields
}

pub fn bytes(kernel: &Kernel<'_>, target: &Target) -> Vec<u8> {
    let mut words = [0; 16];
    fields(kernel, target).into_iter().for_each(|field| words[field.word] |= field.bits);
    words.map(u32::to_le_bytes).concat()
}
