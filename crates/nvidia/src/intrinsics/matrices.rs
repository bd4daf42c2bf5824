//! Matrix multiplies, and the loads and stores of their fragments.

use lowtide_kernel::Effect::{Reads, Writes};

use super::Spelling::{Made, Text};
use super::{Row, holes};

pub static ROWS: &[Row] = &[
    (
        "ldmatrix.sync.aligned.m8n8.*",
        Reads,
        Made(|site| {
            let (shape, ty) = site.rest.rsplit_once('.')?;
            Some(format!(
                "ldmatrix.sync.aligned.m8n8.{shape}^.{ty} {{{}}}, [${}]",
                holes(0..site.results()),
                site.results()
            ))
        }),
    ),
    (
        "stmatrix.sync.aligned.*",
        Writes,
        Made(|site| {
            let (shape, ty) = site.rest.rsplit_once('.')?;
            Some(format!("stmatrix.sync.aligned.{shape}^.{ty} [$0], {{{}}}", holes(1..site.operands.len())))
        }),
    ),
    ("wgmma.fence.sync.aligned", Writes, Text("wgmma.fence.sync.aligned")),
    ("wgmma.commit_group.sync.aligned", Writes, Text("wgmma.commit_group.sync.aligned")),
    ("wgmma.wait_group.sync.aligned", Writes, Text("wgmma.wait_group.sync.aligned #0")),
    ("tcgen05.wait.*", Writes, Text("tcgen05.wait::*.sync.aligned")),
];
