//! The sizes of a launch, and whether the chip and the kernel accept them.

use lowtide_ir::{ByteSlice, Loc, Op, Result, Type, bail, ensure};
use lowtide_targets::chips::Chip;

pub const MOST_THREADS: u64 = lowtide_targets::chips::MOST_THREADS as u64;
/// The blocks of a cluster. A launch on the chip must ask for more than 8.
const MOST_RANKS: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub grid: [u64; 3],
    pub block: [u64; 3],
    /// Blocks in a cluster, if the launch gives that.
    pub cluster: Option<[u64; 3]>,
    /// Bytes of dynamic workgroup memory.
    pub shared_bytes: u64,
}

/// A function that can be launched, with what it asks of a launch.
pub struct Kernel {
    pub function: usize,
    pub loc: Loc,
    /// The attribute that states it, and the size.
    block: Option<(&'static str, [u64; 3])>,
    grid: Option<(&'static str, [u64; 3])>,
    cluster: Option<(&'static str, [u64; 3])>,
    most_threads: u64,
}

fn product(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

impl Kernel {
    pub fn new(op: Op<'_>, function: usize) -> Self {
        let sizes = |names: &[&'static str]| {
            names.iter().find_map(|&name| {
                let sizes = op.attr(name)?.as_dense_array(op.cx, Type::I32)?;
                let size = |axis: usize| sizes.get(axis).map_or(1, |&size| size as u64);
                Some((name.trim_start_matches("gpu."), [0, 1, 2].map(size)))
            })
        };
        let flat_size = || {
            let text = op.attr("rocdl.flat_work_group_size")?.as_str(op.cx)?.to_str().ok()?;
            text.split_once(',')?.1.trim().parse().ok()
        };
        let most_flat = op.attr("rocdl.max_flat_work_group_size").and_then(|most| most.as_int(op.cx));
        let most = most_flat.map(|most| most as u64).or_else(flat_size);
        Self {
            function,
            loc: op.loc(),
            block: sizes(&["gpu.known_block_size", "rocdl.reqd_work_group_size", "nvvm.reqntid"]),
            grid: sizes(&["gpu.known_grid_size"]),
            cluster: sizes(&["gpu.known_cluster_size", "nvvm.cluster_dim"]),
            most_threads: most
                .or(sizes(&["nvvm.maxntid"]).map(|most| product(most.1)))
                .unwrap_or(MOST_THREADS),
        }
    }

    pub fn cluster(&self, launch: &Launch) -> Option<[u64; 3]> {
        launch.cluster.or(self.cluster.map(|cluster| cluster.1))
    }

    /// The code was compiled on these promises.
    pub fn check(&self, launch: &Launch, at: Loc) -> Result<()> {
        let promises = [
            (self.block, "block", launch.block),
            (self.grid, "grid", launch.grid),
            (self.cluster, "cluster", self.cluster(launch).unwrap_or([1; 3])),
        ];
        let broken = promises.into_iter().find_map(|(promise, what, given)| {
            let (name, known) = promise.filter(|promise| promise.1 != given)?;
            Some(format!(
                "the launch has the {what} size {given:?}, which breaks the kernel's {name} of {known:?}"
            ))
        });
        let threads = product(launch.block);
        let most = self.most_threads;
        let too_many =
            || format!("the launch has blocks of {threads} threads, past the kernel's own limit of {most}");
        match broken.or_else(|| (threads > most).then(too_many)) {
            Some(message) if at == self.loc => Err(at.error(message)),
            Some(message) => Err(at.error(message).note_at(self.loc, "the kernel is here")),
            None => Ok(()),
        }
    }
}

impl Launch {
    pub fn blocks(&self) -> u64 {
        product(self.grid)
    }

    pub fn threads(&self) -> usize {
        product(self.block) as usize
    }

    /// How many blocks the largest GPU with this chip can hold at once, if their registers allow.
    pub(crate) fn most_resident(&self, chip: &Chip, workgroup_bytes: u64) -> usize {
        let by_threads =
            chip.compute_unit().waves as usize / self.threads().div_ceil(chip.wave_size as usize);
        let by_memory = u64::from(chip.workgroup_memory_at_launch()) / workgroup_bytes.max(1);
        chip.most_compute_units() * by_threads.min(by_memory as usize).clamp(1, 32)
    }

    /// `static_bytes` is the workgroup memory that the kernel declares.
    pub(crate) fn check(&self, chip: &Chip, static_bytes: u64, at: Loc) -> Result<()> {
        if let Some(reason) = self.refusal(chip, static_bytes) {
            bail!(at, "{} would refuse this launch: {reason}", chip.name);
        }
        ensure!(self.blocks() < u64::MAX, at, "this launch has too many blocks to count");
        Ok(())
    }

    fn refusal(&self, chip: &Chip, static_bytes: u64) -> Option<String> {
        let cluster = self.cluster.unwrap_or([1; 3]);
        let most_in_block = chip.vendor.most_threads().map(|most| most as u64);
        let most_in_grid = match chip.most_grid_threads() {
            Some(threads) => self.block.map(|size| threads as u64 / size.max(1)),
            None => chip.vendor.most_blocks().map(|most| most as u64),
        };
        for (what, sizes, limits) in [("block", self.block, most_in_block), ("grid", self.grid, most_in_grid)]
        {
            for ((size, limit), axis) in sizes.into_iter().zip(limits).zip(['x', 'y', 'z']) {
                if !(1..=limit).contains(&size) {
                    let size = size as i64;
                    return Some(format!(
                        "the {what} size in {axis} is {size}, outside the limit of 1 to {limit}"
                    ));
                }
            }
        }
        let threads = product(self.block);
        let bytes = static_bytes.saturating_add(self.shared_bytes);
        let most_bytes = u64::from(chip.workgroup_memory_at_launch());
        if threads > MOST_THREADS {
            Some(format!("a block has {threads} threads, past the limit of {MOST_THREADS}"))
        } else if bytes > most_bytes {
            Some(format!(
                "a block has {bytes} bytes of workgroup (shared) memory, past the limit of {most_bytes}"
            ))
        } else if product(cluster) > 1 && !chip.has_clusters() {
            Some("it has no clusters of blocks".into())
        } else if !(1..=MOST_RANKS).contains(&product(cluster)) {
            Some(format!("a cluster has {} blocks, outside the limit of 1 to {MOST_RANKS}", product(cluster)))
        } else if self.grid.iter().zip(cluster).any(|(size, cluster)| !size.is_multiple_of(cluster)) {
            Some(format!("the grid {:?} is not made of whole clusters of {cluster:?}", self.grid))
        } else {
            None
        }
    }
}

/// The position that is number `index` when x runs fastest.
pub fn position(index: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
    [index % x, index / x % y, index / x / y]
}
