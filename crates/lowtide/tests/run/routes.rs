//! Has a kernel compute a table of values by each route that a source can take.

use std::fmt::Write;

use lowtide::{Buffer, Launch, OptOptions, RunOptions, Source};

/// How the operands reach an op.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Form {
    /// Each thread loads one row.
    Scalars,
    /// One thread loads all the rows.
    Vectors,
    /// The folders see them.
    Constants,
}

const EXPAND: &str = "convert-vector-to-scf{full-unroll=true},affine-expand-index-ops,lower-affine,convert-scf-to-cf,arith-expand,expand-strided-metadata";
const TO_ROCDL: &str = "convert-gpu-to-rocdl{chipset=gfx1100 use-bare-ptr-memref-call-conv=true}";
const TO_NVVM: &str = "convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv=true}";

/// A chip, and the passes that run before it gets the kernel.
#[derive(Clone, Copy, Debug)]
pub struct Route(pub &'static str, pub &'static [&'static str]);

const AMD: Route = Route("gfx942", &[]);
const NVIDIA: Route = Route("sm_90", &[]);
const AMD_PASSES: Route = Route("gfx1100", &[EXPAND, TO_ROCDL, "reconcile-unrealized-casts"]);
const NVIDIA_PASSES: Route = Route("sm_80", &[EXPAND, TO_NVVM, "reconcile-unrealized-casts"]);
const CANONICAL: Route = Route("sm_90", &["canonicalize"]);
pub const ROUTES: [Route; 4] = [AMD, NVIDIA, AMD_PASSES, NVIDIA_PASSES];
/// Those that differ the most, with the passes last. Only ops that write their types are tried on vectors.
pub const WAYS: [(Route, Form); 6] = [
    (AMD, Form::Scalars),
    (NVIDIA, Form::Vectors),
    (AMD, Form::Constants),
    (CANONICAL, Form::Constants),
    (AMD_PASSES, Form::Vectors),
    (NVIDIA_PASSES, Form::Scalars),
];

impl Route {
    /// Runs a kernel that has `data` as `%data`, and gives what it prints. `index` is the width of an index.
    pub fn run(self, index: u32, body: &str, threads: usize, data: &mut [u128]) -> lowtide::Result<String> {
        let Self(chip, passes) = self;
        let length = data.len();
        let size = size_of_val(data);
        let text = format!(
            "gpu.module @m attributes {{dlti.dl_spec = #dlti.dl_spec<index = {index} : i32>}} {{
             gpu.func @k(%bytes: memref<{size}xi8>) kernel {{
               %c0 = arith.constant 0 : index
               %thread = gpu.thread_id x
               %data = memref.view %bytes[%c0][] : memref<{size}xi8> to memref<{length}xi128>
               {body}
               gpu.return
             }} }}"
        );
        let mut source = Source::new("k.mlir", text);
        if !passes.is_empty() {
            let pipeline = OptOptions::new(format!("builtin.module(gpu.module({}))", passes.join(",")));
            source = Source::new("lowered.mlir", lowtide::opt(&source, &pipeline)?);
        }
        let mut bytes: Vec<_> = data.iter().flat_map(|number| number.to_le_bytes()).collect();
        let launch = Launch::new("k").block([threads as u32, 1, 1]);
        let options = RunOptions::new().max_steps(1 << 24);
        let arguments = &mut [Buffer::new(&mut bytes).into()];
        let printed = lowtide::run(&source, &launch, arguments, &options.target(chip.parse()?))?;
        data.iter_mut()
            .zip(bytes.as_chunks().0)
            .for_each(|(number, &bytes)| *number = u128::from_le_bytes(bytes));
        Ok(printed)
    }
}

/// A scalar type and its width.
#[derive(Clone, Copy, Debug)]
pub struct Number(pub &'static str, pub u32);

impl Number {
    pub fn bits(self, value: i128) -> u128 {
        value as u128 & u128::MAX >> (128 - self.1)
    }

    pub fn signed(self, bits: u128) -> i128 {
        (bits as i128) << (128 - self.1) >> (128 - self.1)
    }

    /// The casts between this type and an `i128` that holds its bits. `shape` wraps an element type.
    fn cast(self, from: &str, to: &str, widens: bool, shape: &dyn Fn(&str) -> String) -> String {
        let own = shape(self.0);
        let int = shape(&format!("i{}", self.1));
        let wide = shape("i128");
        let retype = if self.0 == "index" { "index_castui" } else { "bitcast" };
        let resize = if self.1 == 128 {
            "bitcast"
        } else if widens {
            "extui"
        } else {
            "trunci"
        };
        let [(first, start), (second, end)] =
            if widens { [(retype, own), (resize, wide)] } else { [(resize, wide), (retype, own)] };
        format!(
            "{to}_bits = arith.{first} {from} : {start} to {int}\n{to} = arith.{second} {to}_bits : {int} to {end}\n"
        )
    }
}

/// Ops that make `%r` of `%a`, `%b` and `%c`. In their text `{A}`, `{B}`, `{C}` and `{R}` stand for the types.
pub struct Table<'a, const N: usize> {
    pub ops: &'a str,
    pub operands: [Number; N],
    pub result: Number,
    /// The bits of the operands, and of the result.
    pub rows: Vec<([u128; N], u128)>,
}

impl<const N: usize> Table<'_, N> {
    pub fn check(&self) {
        self.check_by(&WAYS, |found, wanted| found == wanted);
    }

    pub fn check_by(&self, ways: &[(Route, Form)], agree: impl Fn(u128, u128) -> bool) {
        let takes_vectors =
            self.ops.contains("{A}") && !self.ops.contains("index.") && !self.ops.contains("scf.");
        for (turn, &(route, form)) in
            ways.iter().enumerate().filter(|(_, way)| takes_vectors || way.1 != Form::Vectors)
        {
            // A row of constants is code, so each of those routes takes its own share of the rows.
            let every = if form == Form::Constants { self.rows.len().div_ceil(8) | 1 } else { 1 };
            let rows: Vec<_> = self.rows.iter().skip(turn % every).step_by(every).copied().collect();
            for ((operands, wanted), found) in rows.iter().zip(self.compute(route, form, &rows)) {
                let what = (self.ops, self.operands, self.result, form, route.0);
                assert!(
                    agree(found, *wanted),
                    "{what:?}: {operands:x?} gives {found:#x} and not {wanted:#x}"
                );
            }
        }
    }

    fn compute(&self, route: Route, form: Form, rows: &[([u128; N], u128)]) -> Vec<u128> {
        let count = rows.len();
        let length = N * rows.len();
        let shape =
            |ty: &str| if form == Form::Vectors { format!("vector<{count}x{ty}>") } else { ty.into() };
        let (dialect, types) = match form {
            Form::Vectors => ("vector", format!("memref<{length}xi128>, {}", shape("i128"))),
            _ => ("memref", format!("memref<{length}xi128>")),
        };
        let mut ops = self.ops.replace("{R}", &shape(self.result.0));
        for (hole, operand) in ["{A}", "{B}", "{C}"].iter().zip(self.operands) {
            ops = ops.replace(hole, &shape(operand.0));
        }
        let store = |at: &str| {
            format!(
                "{ops}\n{}{dialect}.store %wide, %data[{at}] : {types}\n",
                self.result.cast("%r", "%wide", true, &shape)
            )
        };
        let names = ["%a", "%b", "%c"].into_iter().zip(self.operands);
        let mut body = String::new();
        if form == Form::Constants {
            for (row, (operands, _)) in rows.iter().enumerate() {
                body += "scf.execute_region {\n";
                for ((name, ty), &bits) in names.clone().zip(operands) {
                    let literal = if ty.0.starts_with('i') && ty.1 > 1 {
                        ty.signed(bits).to_string()
                    } else {
                        format!("{bits:#x}")
                    };
                    writeln!(body, "{name} = arith.constant {literal} : {}", ty.0).unwrap();
                }
                writeln!(body, "%row = arith.constant {row} : index\n{}scf.yield }}", store("%row")).unwrap();
            }
        } else {
            for (column, (name, ty)) in names.enumerate() {
                writeln!(
                    body,
                    "{name}_at = affine.apply affine_map<(row) -> (row + {})>(%thread)",
                    column * count
                )
                .unwrap();
                writeln!(body, "{name}_wide = {dialect}.load %data[{name}_at] : {types}").unwrap();
                body += &ty.cast(&format!("{name}_wide"), name, false, &shape);
            }
            body += &store("%thread");
        }
        let mut data: Vec<_> = (0..N).flat_map(|column| rows.iter().map(move |row| row.0[column])).collect();
        let index =
            self.operands.iter().chain([&self.result]).find(|ty| ty.0 == "index").map_or(64, |ty| ty.1);
        let outcome = route.run(index, &body, if form == Form::Scalars { count } else { 1 }, &mut data);
        outcome.unwrap_or_else(|error| panic!("{:?}: {error}", (self.ops, self.operands, form, route.0)));
        data.truncate(count);
        data
    }
}

/// A row for each choice of operands for which `compute` gives a result.
pub fn rows<const N: usize>(
    choices: [&[u128]; N],
    compute: impl Fn([u128; N]) -> Option<u128>,
) -> Vec<([u128; N], u128)> {
    let operands = |mut number: usize| {
        choices.map(|column| {
            let choice = column[number % column.len()];
            number /= column.len();
            choice
        })
    };
    let all = (0..choices.iter().map(|column| column.len()).product()).map(operands);
    all.filter_map(|operands| Some((operands, compute(operands)?))).collect()
}
