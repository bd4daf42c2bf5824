//! The properties that several llvm ops have in common.

use lowtide_ir::def::*;

use super::{AliasScopes, Strings};

shared_props! {
    BranchWeights = I32Array;
    BundleSizes = I32Array;
    BundleTags = Strings;
    /// Of an access, a stack slot, a global or a function.
    ByteAlignment = Int64;
    InComdat = Symbol;
    /// Of each lane of a masked access.
    LaneAlignment = Int32;
    NoAliasScopes = AliasScopes;
    SyncScope = Str;
}
