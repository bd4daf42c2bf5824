//! What lowering would erase and a checked run needs. These ops are never read, printed or compiled.

use lowtide_ir::def::*;

use crate::llvm::POINTER;

ops! {
    /// Gives `address`, which is that of the element at `indices`, if that element exists.
    CheckedAddress = "lowtide.checked_address" {
        operands {
            address: One(POINTER),
            indices: Many(SIGNLESS_INT),
            // A negative size is not known.
            sizes: Many(SIGNLESS_INT),
            // The first index of each dimension, unless they are all 0.
            origins: Many(SIGNLESS_INT),
        }
        // How many elements are accessed along each dimension.
        props { reach: One(I64Array) }
        results { result: One(SameAs(address)) }
        syntax: GENERIC_ONLY,
        effects: &[MayTrap],
    }

    /// Says what the buffer that `start` points into holds. The op is located where the source names the buffer.
    DescribeBuffer = "lowtide.describe_buffer" {
        operands { start: One(POINTER), sizes: Many(SIGNLESS_INT), strides: Many(SIGNLESS_INT), origins: Many(SIGNLESS_INT) }
        // The name in the source of another language, whose subscripts start at `origins`.
        props { element_bytes: One(Int64), variable: Maybe(Str) }
        syntax: GENERIC_ONLY,
    }

    /// Two numbers of shapes that must be equal. `mismatch` says what is wrong if not, with `{}` for each in turn.
    CheckEqual = "lowtide.check_equal" {
        operands { lhs: One(SIGNLESS_INT), rhs: One(SameAs(lhs)) }
        props { mismatch: One(Str) }
        syntax: GENERIC_ONLY,
    }

    /// The arguments of the `printf` that follows, before HIP's protocol makes an `i64` of each.
    DescribePrinted = "lowtide.describe_printed" {
        operands { arguments: Many(ANY) }
        syntax: GENERIC_ONLY,
    }

    /// The source promises that `value` is at most `most`, by an `upper_bound` of `bound`.
    CheckBound = "lowtide.check_bound" {
        operands { value: One(SIGNLESS_INT) }
        props { most: One(Int64), bound: One(Int64) }
        syntax: GENERIC_ONLY,
    }
}

/// For a test that each of them has a meaning.
pub static ALL: &[&[&lowtide_ir::OpDef]] = OPS;
