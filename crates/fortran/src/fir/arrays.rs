//! Shapes, sections, and the descriptors that FIR calls boxes.

use lowtide_ir::Slot;
use lowtide_ir::def::*;

use super::SIMPLE;
use super::attrs::{BoxField, LowerBounds};
use super::types::{ADDRESS, DESCRIPTOR};

/// What can be asked of a descriptor.
#[derive(Clone, Copy, PartialEq)]
pub enum Inquiry {
    Address,
    ElementSize,
    Rank,
    Count,
    IsAssumedSize,
    IsPresent,
}

const READS: &[Effect] = &[Reads(Slot::Operand(0))];

ops! {
    /// Extents, lower bounds, or pairs of a lower bound and an extent.
    Shape: () = [
        SHAPE = "fir.shape", ();
        SHIFT = "fir.shift", ();
        SHAPE_SHIFT = "fir.shape_shift", ();
    ] {
        operands { numbers: Many(INT_OR_INDEX) }
        results { result: One(ANY) }
        syntax: SIMPLE,
        effects: PURE,
    }

    /// First, last and step for each dimension. Where the last is `fir.undefined`, the first is a lone subscript.
    Slice = "fir.slice" {
        operands { triples: Many(INT_OR_INDEX), path: Many(ANY), substring: Many(ANY) }
        results { result: One(ANY) }
        syntax: "{triples}{if path} path {path}{end}{if substring} substr {substring}{end}{attrs} : {signature operands results}",
        effects: PURE,
    }

    AssumedSizeExtent = "fir.assumed_size_extent" {
        results { result: One(INDEX) }
        syntax: "{attrs} : {type result}",
        effects: PURE,
    }

    /// The address of an element. Subscripts start at the shape's lower bounds, or else at 1.
    Element = "fir.array_coor" {
        operands { array: One(ANY), shape: Maybe(ANY), slice: Maybe(ANY), indices: Many(INT_OR_INDEX), lengths: Many(ANY) }
        results { result: One(ADDRESS) }
        syntax: "{array}{if shape}({shape}){end}{if slice} [{slice}]{end} {indices}{if lengths} typeparams {lengths}{end}\
                 {attrs} : {signature operands results}",
        effects: PURE,
    }

    Embox = "fir.embox" {
        operands { memory: One(ADDRESS), shape: Maybe(ANY), slice: Maybe(ANY), lengths: Many(ANY), mold: Maybe(ANY) }
        props { allocator_idx: Maybe(Int32), map "accessMap": Maybe(Map) }
        results { result: One(DESCRIPTOR) }
        syntax: "{memory}{if shape}({shape}){end}{if slice} [{slice}]{end}{if lengths} typeparams {lengths}{end}\
                 {if mold} source_box {mold}{end}{attrs} : {signature operands results}",
        effects: PURE,
    }

    Rebox = "fir.rebox" {
        operands { source: One(DESCRIPTOR), shape: Maybe(ANY), slice: Maybe(ANY) }
        results { result: One(DESCRIPTOR) }
        syntax: "{source}{if shape}({shape}){end}{if slice} [{slice}]{end}{attrs} : {signature operands results}",
        effects: READS,
    }

    Inquire: Inquiry = [
        BOX_ADDR = "fir.box_addr", Inquiry::Address;
        BOX_ELESIZE = "fir.box_elesize", Inquiry::ElementSize;
        BOX_RANK = "fir.box_rank", Inquiry::Rank;
        BOX_TOTAL_ELEMENTS = "fir.box_total_elements", Inquiry::Count;
        IS_ASSUMED_SIZE = "fir.is_assumed_size", Inquiry::IsAssumedSize;
        IS_PRESENT = "fir.is_present", Inquiry::IsPresent;
    ] {
        operands { subject: One(ANY) }
        results { result: One(ANY) }
        syntax: SIMPLE,
        effects: READS,
    }

    Dimension = "fir.box_dims" {
        operands { descriptor: One(DESCRIPTOR), dimension: One(INT_OR_INDEX) }
        results { lower: One(INDEX), extent: One(INDEX), byte_stride: One(INDEX) }
        syntax: SIMPLE,
        effects: READS,
    }

    IsContiguous = "fir.is_contiguous_box" {
        operands { descriptor: One(DESCRIPTOR) }
        props { innermost: Flag(Unit) }
        results { result: One(I1) }
        syntax: "{descriptor} {if innermost}innermost{else}whole{end}{attrs} : {signature operands results}",
        effects: READS,
    }

    /// Ops on characters, procedure pointers and polymorphic values, which only host code has.
    HostOnly: () = [
        EMBOXCHAR = "fir.emboxchar", ();
        UNBOXCHAR = "fir.unboxchar", ();
        BOXCHAR_LEN = "fir.boxchar_len", ();
        EMBOXPROC = "fir.emboxproc", ();
        UNBOXPROC = "fir.unboxproc", ();
        BOXPROC_HOST = "fir.boxproc_host", ();
        BOX_TYPECODE = "fir.box_typecode", ();
        BOX_TDESC = "fir.box_tdesc", ();
        BOX_ISALLOC = "fir.box_isalloc", ();
        BOX_ISARRAY = "fir.box_isarray", ();
        BOX_ISPTR = "fir.box_isptr", ();
        IS_ASSUMED_SIZE_EXTENT = "fir.is_assumed_size_extent", ();
    ] {
        operands { inputs: Many(ANY) }
        results { outputs: Many(ANY) }
        syntax: SIMPLE,
        effects: READS,
    }

    ReboxAssumedRank = "fir.rebox_assumed_rank" {
        operands { source: One(ANY) }
        props { bounds "lbs_modifier": One(LowerBounds) }
        results { result: One(ANY) }
        syntax: "{source} lbs {bounds}{attrs} : {signature operands results}",
        effects: READS,
    }

    /// With `-frepack-arrays`: the array, or a contiguous copy of it.
    Pack = "fir.pack_array" {
        operands { array: One(DESCRIPTOR), lengths: Many(ANY) }
        props {
            stack: Flag(Unit), innermost: Flag(Unit), no_copy: Flag(Unit), heuristics: Defaulted(super::attrs::Heuristics),
            is_safe: Maybe(Array), max_element_size: Maybe(AnyAttr), max_size: Maybe(AnyAttr), min_stride: Maybe(AnyAttr),
        }
        results { result: One(SameAs(array)) }
        syntax: "{array} {if stack}stack{else}heap{end} {if innermost}innermost{else}whole{end}{if no_copy} no_copy{end}\
                 {if lengths} typeparams {lengths}{end}{attrs} : {signature operands results}",
    }

    Unpack = "fir.unpack_array" {
        operands { copy: One(SameAs(array)), array: One(DESCRIPTOR) }
        props { stack: Flag(Unit), no_copy: Flag(Unit), is_safe: Maybe(Array) }
        syntax: "{copy} to {array} {if stack}stack{else}heap{end}{if no_copy} no_copy{end}{attrs} : {type array}",
    }

    BoxOffset = "fir.box_offset" {
        operands { address: One(ANY) }
        props { field: One(BoxField) }
        results { result: One(ANY) }
        syntax: "{address} {field}{attrs} : {signature operands results}",
        effects: PURE,
    }
}
