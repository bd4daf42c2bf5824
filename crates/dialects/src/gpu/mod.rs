//! The gpu dialect: kernels, what their threads can ask and do together, and the host code that runs them.

mod attrs;
mod barriers;
mod binary;
mod collectives;
mod function;
mod host;
mod ids;
mod launch;
mod launch_func;
mod mma;

pub use attrs::*;
pub use barriers::*;
pub use binary::*;
pub use collectives::*;
pub use function::*;
pub use host::*;
pub use ids::*;
pub use launch::*;
pub use launch_func::*;
use lowtide_ir::def::*;
use lowtide_ir::{NamedAttr, Op, Result, Scope};
use lowtide_syntax::Dialect;
pub use mma::*;

/// Marks a function that the host can launch.
pub const KERNEL: &str = "gpu.kernel";
/// Marks a module whose host code launches kernels by name.
pub const CONTAINER_MODULE: &str = "gpu.container_module";

pub(crate) static DIALECT: Dialect = Dialect {
    name: "gpu",
    ops: &[
        barriers::OPS,
        binary::OPS,
        collectives::OPS,
        function::OPS,
        host::OPS,
        ids::OPS,
        launch::OPS,
        launch_func::OPS,
        mma::OPS,
    ],
    types: &[host::TOKEN_SYNTAX, mma::MATRIX_SYNTAX, barriers::NAMED_SYNTAX],
    enums: &[
        AddressSpace::DEF,
        BarrierScope::DEF,
        BlockMapping::DEF,
        BroadcastKind::DEF,
        Dimension::DEF,
        LaneMapping::DEF,
        MatrixOperation::DEF,
        MemorySpaceMapping::DEF,
        Reduction::DEF,
        ShuffleMode::DEF,
        ThreadMapping::DEF,
        WarpMapping::DEF,
        WarpgroupMapping::DEF,
    ],
    attrs: &[
        attrs::LOOP_MAPPING_SYNTAX,
        attrs::MASK_SYNTAX,
        binary::KERNEL_METADATA_SYNTAX,
        binary::KERNEL_TABLE_SYNTAX,
        binary::OBJECT_SYNTAX,
        binary::SELECT_OBJECT_SYNTAX,
    ],
    hooks: &[binary::HOOKS, function::HOOKS, host::HOOKS, launch::HOOKS, launch_func::HOOKS],
    verify_attribute,
    ..Dialect::EMPTY
};

fn verify_attribute<'a>(op: Op<'a>, (name, value): NamedAttr, _: &Scope<'a, '_>) -> Result<()> {
    let name = &op.cx[name];
    if ["gpu.known_block_size", "gpu.known_grid_size", "gpu.known_cluster_size"]
        .iter()
        .any(|known| name == known)
    {
        ensure!(
            ThreeSizes::read(op.cx, value).is_some(),
            op,
            "needs an array<i32> of three sizes in '{name}'"
        );
    }
    let may_contain = name != CONTAINER_MODULE || op.is::<crate::builtin::Module>();
    ensure!(may_contain, op, "cannot have '{CONTAINER_MODULE}', which belongs on a 'builtin.module'");
    Ok(())
}
