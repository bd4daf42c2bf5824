//! The time and the memory that `lowtide run` takes for a tiled 512 by 512 by 512 GEMM, with and without checks.

mod common;

use std::path::Path;

const SIZE: usize = 512;
const ROUNDS: usize = 5;

fn main() {
    let kernel = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/inputs/tiled_gemm.mlir");
    let grid = format!("--grid={0},{0}", SIZE / 16);
    let random = format!("--arg=random:{SIZE}x{SIZE}");
    let zeros = format!("--arg=zeros:{SIZE}x{SIZE}");
    let buffers = (3 * SIZE * SIZE * size_of::<f32>()) as f64 / f64::from(1 << 20);
    for chip in ["gfx942", "sm_90"] {
        let command = [
            common::LOWTIDE,
            "run",
            "--kernel=gemm",
            "--target",
            chip,
            "--block=16,16",
            &grid,
            &random,
            &random,
            &zeros,
        ];
        for (name, flags) in [("unchecked", &["--no-checks"][..]), ("checked", &[])] {
            let command = [&command[..], flags].concat();
            let mut times: Vec<_> =
                (0..ROUNDS).map(|_| common::milliseconds(|| common::run(&command, &kernel))).collect();
            times.sort_by(f64::total_cmp);
            let seconds = times[ROUNDS / 2] / 1e3;
            let megabytes = common::peak_megabytes(&command, &kernel);
            println!(
                "{chip:<7} {name:<10} {seconds:5.2} s  {megabytes:5.1} MB, {:.1} times the buffers",
                megabytes / buffers
            );
        }
    }
}
