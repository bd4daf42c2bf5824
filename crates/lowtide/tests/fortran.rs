//! CUDA Fortran, from flang's output to values.
//!
//! Each file under `tests/fortran` has a kernel `test` that checks its own results. See `checks.inc`.

mod common;

use std::path::Path;

use common::{LOWTIDE, run, succeed};
use libtest_mimic::{Arguments, Failed, Trial};
use lowtide::{Buffer, Launch, RunOptions, Source};

const CHIPS: [&str; 3] = ["gfx942", "gfx1100", "sm_90"];

/// bbc writes array operations out as loops, and flang leaves them to its runtime.
const BBC: &[&str] = &["bbc", "-fcuda", "-emit-fir", "--mlir-print-debuginfo", "-module"];
const FLANG: &[&str] = &["flang", "-fc1", "-x", "cuda", "-cpp", "-emit-fir", "-module-dir"];

/// A statement, and what the error says of it.
const REFUSED: [(&str, &str); 6] = [
    ("print *, n", "cannot use I/O"),
    ("allocate (heap(n))", "cannot use allocation"),
    ("stop", "cannot use stop"),
    ("call random_number(x)", "_FortranARandomNumber"),
    ("x = __fadd_ru(x, x)", "only NVIDIA's library"),
    ("call elsewhere()", "'elsewhere' has no definition"),
];

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut trials = vec![Trial::test("refusals", refusals), Trial::test("shapes", shapes)];
    for path in root.join("tests/fortran").read_dir().unwrap().map(|file| file.unwrap().path()) {
        for tool in [BBC, FLANG].into_iter().filter(|_| path.extension().is_some_and(|kind| kind == "cuf")) {
            let name = format!("{} {}", path.file_name().unwrap().display(), tool[0]);
            let path = path.clone();
            trials.push(Trial::test(name, move || check(&path, tool)));
        }
    }
    let needing_flang =
        trials.into_iter().map(|trial| trial.with_kind("needs flang").with_ignored_flag(true));
    let trials = needing_flang.chain([Trial::test("transposes", transposes)]);
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn fir(path: &Path, tool: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(tool[0]);
    let output = command.args(&tool[1..]).args([folder.path(), path]).args(["-o", "-"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

fn check(path: &Path, tool: &[&str]) -> Result<(), Failed> {
    let source = std::fs::read_to_string(path)?;
    let fir = fir(path, tool);
    let launch = source
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("! LAUNCH:"))
        .ok_or("it has no LAUNCH line")?;
    for chip in CHIPS {
        let summary = run(
            LOWTIDE,
            &words(&format!("run --target {chip} --kernel test {launch} --arg zeros:2 --arg 1")),
            &fir,
        )?;
        let numbers =
            summary.lines().last().and_then(|t| t.split([':', ';']).nth(2)).map(words).unwrap_or_default();
        match numbers[..] {
            [checks, "0"] if checks != "0" => {}
            _ => {
                return Err(
                    format!("on {chip}, the count of checks and the line that fails are {summary}").into()
                );
            }
        }
        run(LOWTIDE, &["compile", "--target", chip, "--emit", "asm", "-o", "-"], &fir)?;
    }
    assert!(
        words(&succeed(LOWTIDE, &["opt"], &fir)) == words(&succeed("fir-opt", &[], &fir)),
        "fir-opt prints it otherwise"
    );
    Ok(())
}

/// A row-major array stands for its transpose, so both layouts give the kernel the same `a(3, 2)`.
fn transposes() -> Result<(), Failed> {
    let source = Source::new("run.mlir", include_str!("files/fortran/run.mlir"));
    let mut rows = [0f32; 6];
    let mut columns = [0f32; 6];
    for array in
        [Buffer::new(&mut rows).shape(&[2, 3]), Buffer::new(&mut columns).shape(&[3, 2]).column_major()]
    {
        lowtide::run(
            &source,
            &Launch::new("triangle").block([2, 1, 1]),
            &mut [0.into(), array.into()],
            &RunOptions::new(),
        )?;
    }
    assert_eq!([rows, columns], [[0.0, 0.0, 0.0, 1.0, 3.0, 0.0]; 2]);
    Ok(())
}

fn refusals() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("refused.cuf");
    for (statement, wanted) in REFUSED {
        let interface = "interface; attributes(device) subroutine elsewhere(); end; end interface";
        let kernel = "attributes(global) subroutine k(n, x); real, allocatable :: heap(:)";
        std::fs::write(&path, format!("module m; {interface}; contains\n{kernel}\n{statement}\nend; end\n"))?;
        let error = run(LOWTIDE, &["compile", "--target", "gfx942", "-o", "-"], &fir(&path, BBC))
            .err()
            .ok_or(statement)?;
        assert!(error.starts_with(&format!("{}:3:", path.display())) && error.contains(wanted), "{error}");
    }
    Ok(())
}

/// Each statement is right for `n = 3`, and wrong for `n = 4`. The arrays have three elements each way.
fn shapes() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("shapes.cuf");
    for (statement, wanted) in [
        ("a = long(1:n)", "dimension 1 has extent 3 in the left side, and 4 in the right"),
        ("a = long(1:n) + 1", "dimension 1 has extent 3 in the left side, and 4 in the right"),
        ("m(:, 1:6 - n) = square", "dimension 2 has extent 2 in the left side, and 3 in the right"),
        ("m(1:n, 1) = 0", "accesses [4, 1] in m, where dimension 1 runs from 1 to 3"),
        ("m(9:12 - 4 * n, 1) = 0; m(3:4 - n:-1, 2) = 0", "accesses [0, 2] in m"),
        ("a(1) = dot_product(a, long(1:n))", "extent 3 in the first vector, and 4 in the second"),
        ("a = matmul(m, long(1:n))", "a factor of 3 columns is multiplied by one of 4 rows"),
        ("a(1) = sum(a, mask=long(1:n) > 0)", "extent 3 in the array, and 4 in its mask"),
        ("m = reshape(long(1:12 - n), [3, 3])", "an array of 8 elements is reshaped to 9"),
    ] {
        let kernel = "attributes(global) subroutine k(n, a, m, square, long); integer, value :: n";
        let arrays = "real :: a(3), m(3, 3), square(3, 3), long(9)";
        std::fs::write(
            &path,
            format!("module shapes; contains\n{kernel}\n{arrays}\n{statement}\nend; end\n"),
        )?;
        let fir = fir(&path, FLANG);
        let launch = |n: u32| {
            let buffers = "--arg zeros:3 --arg zeros:9 --arg zeros:9 --arg zeros:9";
            run(LOWTIDE, &words(&format!("run --kernel k --arg {n} {buffers}")), &fir)
        };
        launch(3).map_err(|error| format!("{statement}: {error}"))?;
        let error = launch(4).err().ok_or(statement)?;
        assert!(error.contains(wanted), "{statement}: {error}");
    }
    Ok(())
}
