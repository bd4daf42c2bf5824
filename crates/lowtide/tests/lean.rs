//! What `compile` does to make code shorter must not change what it computes. The executor runs the same code.

use lowtide::{Launch, RunOptions, Source};

const THREADS: usize = 64;

fn run<T: lowtide::Number>(chip: &str, body: &str, element: &str, buffer: &mut [T]) {
    let threads = buffer.len();
    let text = format!(
        "gpu.module @m {{ gpu.func @k(%buffer: memref<?x{element}>) kernel {{
           %thread = gpu.thread_id x
           %given = memref.load %buffer[%thread] : memref<?x{element}>
           {body}
           memref.store %result, %buffer[%thread] : memref<?x{element}>
           gpu.return
         }} }}"
    );
    let launch = Launch::new("k").block([threads as u32, 1, 1]);
    let options = RunOptions::new().target(chip.parse().unwrap());
    let outcome = lowtide::run(&Source::new("k.mlir", &text), &launch, &mut [buffer.into()], &options);
    outcome.unwrap_or_else(|error| panic!("{error}\n{text}"));
}

type Operation = (&'static str, fn(i64, i64) -> i64);

const OPERATIONS: [Operation; 10] = [
    ("addi", i64::wrapping_add),
    ("subi", i64::wrapping_sub),
    ("muli", i64::wrapping_mul),
    ("andi", |a, b| a & b),
    ("ori", |a, b| a | b),
    ("xori", |a, b| a ^ b),
    ("minsi", i64::min),
    ("maxsi", i64::max),
    ("minui", |a, b| (a as u64).min(b as u64) as i64),
    ("maxui", |a, b| (a as u64).max(b as u64) as i64),
];
const DIVISIONS: [Operation; 5] = [
    ("divsi", |a, b| a / b),
    ("divui", |a, b| (a as u64 / b as u64) as i64),
    ("remsi", |a, b| a % b),
    ("remui", |a, b| (a as u64 % b as u64) as i64),
    ("floordivsi", i64::div_euclid),
];
const SHIFTS: [Operation; 3] =
    [("shli", |a, b| a << b), ("shrsi", |a, b| a >> b), ("shrui", |a, b| (a as u64 >> b) as i64)];
const COMPARISONS: [Operation; 6] = [
    ("slt", |a, b| (a < b).into()),
    ("sge", |a, b| (a >= b).into()),
    ("ult", |a, b| ((a as u64) < b as u64).into()),
    ("ule", |a, b| (a as u64 <= b as u64).into()),
    ("ugt", |a, b| (a as u64 > b as u64).into()),
    ("eq", |a, b| (a == b).into()),
];
/// Sums and products of these and a thread's number fall on both sides of where 32 bits end.
const EDGES: [i64; 10] =
    [1, 3, 40, 1 << 22, (1 << 31) - 32, 1 << 31, (1 << 32) - 32, 1 << 32, 1 << 62, i64::MAX - 9];

/// A random program on indices, and the value that each of its names has in each thread.
struct Program {
    seed: u64,
    text: String,
    visible: Vec<(String, Vec<i64>)>,
}

impl Program {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        items[(self.seed >> 33) as usize % items.len()].clone()
    }

    fn define(&mut self, op: &str, values: Vec<i64>) -> (String, Vec<i64>) {
        let name = format!("%v{}", self.text.len());
        self.text += &format!("{name} = {op}\n");
        (name, values)
    }

    fn constant(&mut self, choices: &[i64]) -> (String, Vec<i64>) {
        let value = self.pick(choices);
        self.define(&format!("arith.constant {value} : index"), vec![value; THREADS])
    }

    fn value(&mut self) -> (String, Vec<i64>) {
        self.pick(&self.visible.clone())
    }

    fn binary(
        &mut self,
        op: &str,
        apply: fn(i64, i64) -> i64,
        rhs: (String, Vec<i64>),
    ) -> (String, Vec<i64>) {
        let lhs = self.value();
        let values = lhs.1.iter().zip(rhs.1).map(|(&a, b)| apply(a, b)).collect();
        self.define(&format!("arith.{op} {}, {} : index", lhs.0, rhs.0), values)
    }

    /// Adds some ops, and gives a value that depends on them all.
    fn block(&mut self, depth: u32) -> (String, Vec<i64>) {
        let outer = self.visible.len();
        let mut total = self.value();
        for _ in 0..5 {
            let ((name, apply), rhs) = match self.pick(&[0, 1, 1, 2, 3, 4]) {
                0 => (self.pick(&OPERATIONS), self.value()),
                2 => (self.pick(&DIVISIONS), self.constant(&EDGES)),
                3 => (self.pick(&SHIFTS), self.constant(&[1, 21, 22, 31, 32, 63])),
                4 if depth < 2 => (OPERATIONS[5], self.branch(depth)),
                _ => (self.pick(&OPERATIONS), self.constant(&[&EDGES[..], &[0, -1, -40]].concat())),
            };
            let value = self.binary(name, apply, rhs);
            let sums = total.1.iter().zip(&value.1).map(|(a, b)| a.wrapping_add(*b)).collect();
            total = self.define(&format!("arith.addi {}, {} : index", total.0, value.0), sums);
            self.visible.push(value);
        }
        self.visible.truncate(outer);
        total
    }

    fn branch(&mut self, depth: u32) -> (String, Vec<i64>) {
        let (predicate, apply) = self.pick(&COMPARISONS);
        let bound = self.constant(&EDGES);
        let condition = self.binary(&format!("cmpi {predicate},"), apply, bound);
        let (name, _) = self.define(&format!("scf.if {} -> index {{", condition.0), Vec::new());
        let arms = ["} else {", "}"].map(|end| {
            let (result, values) = self.block(depth + 1);
            self.text += &format!("scf.yield {result} : index\n{end}\n");
            values
        });
        (name, (0..THREADS).map(|thread| arms[usize::from(condition.1[thread] == 0)][thread]).collect())
    }
}

#[test]
fn ranges_change_no_value() {
    let given: Vec<_> = (0..THREADS)
        .map(|n| EDGES[n % 10].wrapping_add(n as i64) * (1 - 2 * i64::from(n % 7 == 6)))
        .collect();
    for seed in 0..100 {
        let visible =
            vec![("%given".into(), given.clone()), ("%thread".into(), (0..THREADS as i64).collect())];
        let mut program = Program { seed, text: String::new(), visible };
        let (last, expected) = program.block(0);
        let body = format!("{}%result = arith.ori {last}, {last} : index", program.text);
        for chip in ["gfx942", "sm_90"] {
            let mut buffer = given.clone();
            run(chip, &body, "index", &mut buffer);
            assert_eq!(buffer, expected, "{chip}\n{body}");
        }
    }
}

#[test]
fn a_counter_is_right_on_both_sides_of_32_bits() {
    for start in [-100, 0, (1 << 31) - 2000, (1 << 31) - 100, (1 << 32) - 100i64] {
        let body = format!(
            "%start = arith.constant {start} : index
             %end = arith.constant {} : index
             %step = arith.constant 50 : index
             %first = arith.addi %start, %thread : index
             %result = scf.for %i = %first to %end step %step iter_args(%sum = %given) -> index {{
               %next = arith.addi %sum, %i : index
               scf.yield %next : index
             }}",
            start + 99
        );
        let mut sums = [0i64; THREADS];
        run("gfx942", &body, "index", &mut sums);
        assert_eq!(
            sums,
            std::array::from_fn(|thread| (start + thread as i64..start + 99).step_by(50).sum::<i64>())
        );
    }
}

/// Checks a reduction in blocks whose last wave is short, for each wave size and several clusters.
fn assert_reduces<T: lowtide::Number + PartialEq + std::fmt::Debug + Copy>(
    [kind, element]: [&str; 2],
    given: fn(usize) -> T,
    combine: fn(T, T) -> T,
) -> Vec<T> {
    let mut all = Vec::new();
    for (chip, lanes) in [("gfx942", 64), ("gfx1100", 32)] {
        for (threads, size, stride) in
            [(1, lanes, 1), (83, lanes, 1), (113, lanes, 1), (23, 4, 1), (51, 8, 4)]
        {
            let body = format!(
                "%result = gpu.subgroup_reduce {kind} %given uniform cluster(size = {size}, stride = {stride})
                   : ({element}) -> {element}"
            );
            let mut buffer: Vec<_> = (0..threads).map(given).collect();
            let cluster = |n| n & !((size - 1) * stride);
            run(chip, &body, element, &mut buffer);
            let total =
                |n| (0..threads).filter(|&other| cluster(other) == cluster(n)).map(given).reduce(combine);
            assert_eq!(
                buffer,
                (0..threads).filter_map(total).collect::<Vec<_>>(),
                "{chip}, {threads}: {body}"
            );
            all.extend(buffer);
        }
    }
    all
}

#[test]
fn a_reduction_on_amd_counts_only_the_lanes_that_exist() {
    assert_reduces(["add", "f32"], |n| n as f32, |a, b| a + b);
    assert_reduces(["mul", "f64"], |n| [2.0, 0.5, -1.0][n % 3], |a, b| a * b);
    assert_reduces(["maxnumf", "f32"], |n| -1.0 - (n * 37 % 61) as f32, f32::max);
    assert_reduces(["minimumf", "f64"], |n| 1.0 + (n * 37 % 61) as f64, f64::min);
    assert_reduces(["minsi", "i8"], |n| 5 + (n * 37 % 61) as i8, i8::min);
    assert_reduces(["maxsi", "i32"], |n| -5 - (n * 37 % 61) as i32, i32::max);
    assert_reduces(["and", "i64"], |n| !(1i64 << (n % 63)), |a, b| a & b);
    let zeros = assert_reduces(["add", "f32"], |_| -0f32, |a, b| a + b);
    assert!(zeros.iter().all(|zero| zero.is_sign_negative()));
}
