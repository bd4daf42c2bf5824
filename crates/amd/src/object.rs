//! A module as a code object.

use bstr::{BString, ByteSlice};
use lowtide_backend::link::{Binding, Image, Part, Place, RelocationKind};
use lowtide_ir::Context;
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::Linkage;
use rustc_hash::FxHashMap;

use crate::isa::{self, Family};
use crate::machine::Inst;
use crate::{Kernel, Target, Variable, descriptor, lines, metadata};

/// Each chip's number in the file's flags.
const MACHINES: [(&str, u32); 15] = [
    ("gfx942", 0x4C),
    ("gfx950", 0x4F),
    ("gfx9-4-generic", 0x5F),
    ("gfx1100", 0x41),
    ("gfx1101", 0x46),
    ("gfx1102", 0x47),
    ("gfx1103", 0x44),
    ("gfx1150", 0x43),
    ("gfx1151", 0x4A),
    ("gfx1152", 0x55),
    ("gfx1153", 0x58),
    ("gfx11-generic", 0x54),
    ("gfx1200", 0x48),
    ("gfx1201", 0x4E),
    ("gfx12-generic", 0x59),
];

pub const KERNEL_ALIGNMENT: usize = 256;

/// The instruction that fills the gaps between kernels.
pub fn filler(inst: Inst, family: Family) -> u32 {
    let mut filler = 0;
    isa::encode(&[inst], family, 0, &mut |word| filler = word);
    filler
}

/// The chip fetches beyond the last instruction. Gives the word that follows it, an alignment, and a count of bytes.
pub fn ending(family: Family) -> (u32, usize, usize) {
    match family {
        Family::Cdna => (filler(Inst::immediate(isa::S_NOP, 0), family), 64, 1024),
        _ => (filler(Inst::new(isa::S_CODE_END, &[]), family), 128, 384),
    }
}

fn flags(target: &Target) -> u32 {
    let machine = MACHINES.iter().find(|row| row.0 == target.chip.name).map_or(0, |row| row.1);
    let mode = |feature, is_on: Option<bool>| {
        u32::from(target.chip.has(feature)) * is_on.map_or(1, |is_on| 2 + u32::from(is_on))
    };
    machine
        | mode(Features::XNACK, target.modes.xnack) << 8
        | mode(Features::SRAMECC, target.modes.sramecc) << 10
        | u32::from(target.chip.is_generic()) << 24
}

pub fn object(
    cx: &Context,
    kernels: &[Kernel<'_>],
    variables: &[Variable],
    target: &Target,
) -> lowtide_backend::Result<Vec<u8>> {
    let descriptors: Vec<BString> =
        kernels.iter().map(|kernel| [kernel.name(), b".kd".as_slice()].concat().into()).collect();
    let mut note = Vec::new();
    rmpv::encode::write_value(&mut note, &metadata::metadata(kernels, target))
        .expect("a vector takes any bytes");
    let mut image = Image::new(flags(target), target.version, &note);
    let mut places = FxHashMap::default();
    for variable in variables {
        let is_blank = variable.data.pointers.is_empty() && variable.data.bytes.iter().all(|&byte| byte == 0);
        let part = if variable.is_constant {
            Part::Constants
        } else if is_blank {
            Part::Zeros
        } else {
            Part::Variables
        };
        let place = image.append(part, &variable.data.bytes, variable.size, variable.alignment);
        let binding = match variable.linkage {
            linkage if linkage.is_local() => Binding::Local,
            Linkage::External => Binding::Global,
            _ => Binding::Weak,
        };
        image.define(&variable.name, place, variable.size, binding);
        places.insert(&variable.name[..], place);
    }
    for (variable, pointer) in variables
        .iter()
        .flat_map(|variable| variable.data.pointers.iter().map(move |pointer| (variable, pointer)))
    {
        let target = places[&**cx[pointer.symbol].as_bstr()].plus(pointer.addend as u64);
        image.relocate(RelocationKind::Address, places[&variable.name[..]].plus(pointer.offset), target);
    }
    let mut starts = Vec::<Place>::new();
    for (number, (kernel, name)) in kernels.iter().zip(&descriptors).enumerate() {
        let mut bytes = kernel.bytes.clone();
        let (word, alignment, more) = if number + 1 == kernels.len() {
            ending(target.family)
        } else {
            (filler(Inst::immediate(isa::S_NOP, 0), target.family), KERNEL_ALIGNMENT, 0)
        };
        bytes.extend(
            word.to_le_bytes()
                .iter()
                .cycle()
                .take(bytes.len().next_multiple_of(alignment) + more - bytes.len()),
        );
        let code = image.append(Part::Code, &bytes, bytes.len() as u64, KERNEL_ALIGNMENT as u64);
        image.define(kernel.name(), code, kernel.bytes.len() as u64, Binding::Global);
        let descriptor = image.append(Part::Constants, &descriptor::bytes(kernel, target), 64, 64);
        image.define(name, descriptor, 64, Binding::Global);
        image.relocate(
            RelocationKind::Distance,
            descriptor.plus(descriptor::ENTRY_OFFSET),
            code.plus(descriptor::ENTRY_OFFSET),
        );
        for reference in &kernel.references {
            let kind =
                if reference.is_high { RelocationKind::DistanceHigh } else { RelocationKind::DistanceLow };
            image.relocate(
                kind,
                code.plus(reference.offset.into()),
                places[&kernel.symbol_name(reference.symbol)[..]].plus(reference.addend.into()),
            );
        }
        starts.push(code);
    }
    lines::add(cx, &mut image, kernels, &starts)
        .map_err(|error| lowtide_backend::Error::Link(error.to_string()))?;
    image.finish()
}
