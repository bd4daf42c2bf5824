//! Rules for vector. Each goes straight to llvm, where a vector is nested arrays of its rows.

mod contract;
mod masks;
mod memory;
mod print;
mod reach;
mod reduce;
mod shapes;
mod tile;
mod transfers;
mod unroll;
mod window;

use lowtide_dialects::vector;
pub use memory::{read, write};
pub use reduce::Combiner;
pub use tile::{Tile, dot, row_major};

use crate::{Rule, rules};

pub static VECTOR: &[Rule] = rules![
    vector::Broadcast => shapes::broadcast,
    vector::ShapeCast => shapes::shape_cast,
    vector::Bitcast => shapes::bitcast,
    vector::Transpose => shapes::transpose,
    vector::Shuffle => shapes::shuffle,
    vector::Interleave => shapes::interleave,
    vector::Deinterleave => shapes::deinterleave,
    vector::Extract => shapes::extract,
    vector::Insert => shapes::insert,
    vector::ExtractSlice => shapes::extract_slice,
    vector::InsertSlice => shapes::insert_slice,
    vector::FromElements => shapes::from_elements,
    vector::ToElements => shapes::to_elements,
    vector::Step => masks::step,
    vector::CreateMask => masks::create_mask,
    vector::ConstantMask => masks::constant_mask,
    vector::Mask => masks::mask,
    vector::Fma => contract::fma,
    vector::Contract => |op, out| contract::contract(op, out, None),
    vector::OuterProduct => |op, out| contract::outer_product(op, out, None),
    vector::Reduction => |op, out| reduce::reduction(op, out, None),
    vector::MultiReduction => |op, out| reduce::multi_reduction(op, out, None),
    vector::Scan => reduce::scan,
    vector::Load => memory::load,
    vector::Store => memory::store,
    vector::MaskedLoad => memory::masked_load,
    vector::MaskedStore => memory::masked_store,
    vector::Gather => |op, out| memory::gather(op, out, None),
    vector::Scatter => memory::scatter,
    vector::TypeCast => memory::type_cast,
    vector::TransferRead => |op, out| transfers::read(op, out, None),
    vector::TransferWrite => |op, out| transfers::write(op, out, None),
    vector::Print => print::print,
];

/// An expansion of `vector.multi_reduction` into reductions and arithmetic on rows.
pub static MULTI_REDUCTIONS: &[Rule] = rules![
    vector::MultiReduction => |op, out| reduce::multi_reduction(op, out, None),
    vector::Mask => masks::expand_masked_reduction,
];

/// An expansion of each transfer of several dimensions into transfers of its rows.
pub static TRANSFER_ROWS: &[Rule] =
    rules![vector::TransferRead => unroll::read, vector::TransferWrite => unroll::write];
