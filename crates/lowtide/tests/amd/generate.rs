//! Random kernels with the control flow and the register pressure that a back end gets wrong.
//!
//! Each is defined for every input, and computes the same with waves of 32 and of 64 lanes. It takes a table of
//! [`TABLE`] words of 64 bits, an output of `words` such words, an `i32` and an `i64`.

use std::fmt::Write;

use fastrand::Rng;

pub const TABLE: usize = 64;
const INTEGERS: [&str; 7] = ["i8", "i16", "i32", "i32", "i32", "i64", "i64"];
const FLOATS: [&str; 4] = ["f16", "f32", "f32", "f64"];
/// Each has a word of the output that all threads update.
const ATOMICS: [&str; 6] = ["add", "_xor", "_or", "umax", "min", "sub"];

type Ty = &'static str;

pub struct Kernel {
    pub text: String,
    pub threads: usize,
    pub words: usize,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Spread {
    /// The same in the whole block.
    Uniform,
    /// Made of uniform values, but assigned where threads have diverged.
    Mixed,
    Divergent,
}

/// Somewhere to jump to.
struct Exit {
    label: String,
    /// All threads must take it together.
    is_convergent: bool,
}

struct Generator {
    random: Rng,
    text: String,
    names: usize,
    threads: usize,
    variables: Vec<(String, Ty, Spread)>,
    exits: Vec<Exit>,
    loops: usize,
    /// How many more statements there may be.
    budget: usize,
}

fn width(ty: Ty) -> u32 {
    ty[1..].parse().unwrap()
}

fn is_float(ty: Ty) -> bool {
    ty.starts_with('f')
}

macro_rules! op {
    ($this:ident, $($format:tt)*) => {{
        let op = format!($($format)*);
        let name = $this.name('%');
        writeln!($this.text, "{name} = {op}").unwrap();
        name
    }};
}

macro_rules! line {
    ($this:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        writeln!($this.text, "{line}").unwrap();
    }};
}

/// Of ten seeds, the first overflows the vector registers and the second the scalar ones. `most_waves` is the
/// chip's highest occupancy, which leaves a thread the fewest registers.
pub fn kernel(seed: u64, most_waves: u32) -> Kernel {
    let mut random = Rng::with_seed(seed);
    let threads = [24, 32, 32, 64, 64, 72][random.usize(..6)];
    let mut this = Generator {
        random,
        text: String::new(),
        names: 0,
        threads,
        variables: Vec::new(),
        exits: Vec::new(),
        loops: 0,
        budget: 14,
    };
    this.prologue();
    for spread in [Spread::Uniform, Spread::Mixed, Spread::Divergent] {
        for _ in 0..3 {
            let ty = this.any_type();
            this.declare(ty, spread);
        }
    }
    let mut limit = String::new();
    match seed % 10 {
        0 => {
            limit = format!("attributes {{rocdl.waves_per_eu = {most_waves} : i32}}");
            (0..52).for_each(|_| this.declare("i64", Spread::Divergent));
        }
        1 => {
            (0..48).for_each(|_| this.declare("i64", Spread::Uniform));
            (0..12).for_each(|_| this.declare("i1", Spread::Divergent));
        }
        _ => {}
    }
    this.barrier();
    while this.budget > 5 {
        this.statement(true, 0);
    }
    this.barrier();
    let total = op!(this, "llvm.load %counter : !llvm.ptr<3> -> i32");
    let total = this.convert(&total, "i32", "i64");
    this.write_out(2, &total);
    // From here on threads may leave early.
    this.exits.push(Exit { label: "^end".into(), is_convergent: false });
    while this.budget > 0 {
        this.statement(false, 0);
    }
    for (row, (slot, ty, _)) in this.variables.clone().into_iter().enumerate() {
        let value = op!(this, "llvm.load {slot} : !llvm.ptr<5> -> {ty}");
        let bits = this.bits(&value, ty);
        this.write_out(3 + row, &bits);
    }
    let text = format!(
        "gpu.module @m {{
llvm.mlir.global internal @lds() {{addr_space = 3 : i32, alignment = 16 : i64}} : !llvm.array<{} x i64>
gpu.func @k(%table: !llvm.ptr<1>, %out: !llvm.ptr<1>, %narrow: i32, %wide: i64) kernel {limit} {{
{}cf.br ^end\n^end:\ngpu.return\n}} }}\n",
        3 * threads + 1,
        this.text
    );
    Kernel { text, threads, words: ATOMICS.len() + threads * (3 + this.variables.len()) }
}

impl Generator {
    fn name(&mut self, sigil: char) -> String {
        self.names += 1;
        format!("{sigil}n{}", self.names)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn any_type(&mut self) -> Ty {
        match self.random.u8(..8) {
            0 => "i1",
            1 | 2 => self.pick(&FLOATS),
            _ => self.pick(&INTEGERS),
        }
    }

    fn number(&mut self, number: impl std::fmt::Display, ty: Ty) -> String {
        op!(self, "arith.constant {number} : {ty}")
    }

    fn element(&mut self, base: &str, space: u8, index: &str, ty: &str) -> String {
        op!(
            self,
            "llvm.getelementptr {base}[{index}] : (!llvm.ptr<{space}>, i32) -> !llvm.ptr<{space}>, {ty}"
        )
    }

    /// Each thread gets 16 bytes of its own in the output, in LDS and on the stack.
    fn prologue(&mut self) {
        let threads = self.threads;
        line!(
            self,
            "%x = gpu.thread_id x\n%thread = arith.index_cast %x : index to i32
%one = arith.constant 1 : i32\n%zero = arith.constant dense<0> : vector<4xi32>
%rows = llvm.getelementptr %out[{}] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i64
%own1 = llvm.getelementptr %rows[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i128
%lds = llvm.mlir.addressof @lds : !llvm.ptr<3>
%own3 = llvm.getelementptr %lds[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i128
%shared = llvm.getelementptr %lds[{}] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i64
%counter = llvm.getelementptr %lds[{}] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i64
%own5 = llvm.alloca %one x vector<4xi32> : (i32) -> !llvm.ptr<5>
llvm.store %zero, %own3 : vector<4xi32>, !llvm.ptr<3>\nllvm.store %zero, %own5 : vector<4xi32>, !llvm.ptr<5>
llvm.store %one, %counter atomic syncscope(\"workgroup\") monotonic {{alignment = 4}} : i32, !llvm.ptr<3>",
            ATOMICS.len(),
            2 * threads,
            3 * threads
        );
    }

    fn barrier(&mut self) {
        line!(self, "gpu.barrier");
    }

    fn write_out(&mut self, row: usize, bits: &str) {
        let start = self.number(row * self.threads, "i32");
        let row = self.element("%rows", 1, &start, "i64");
        let own = self.element(&row, 1, "%thread", "i64");
        line!(self, "llvm.store {bits}, {own} : i64, !llvm.ptr<1>");
    }

    fn slot(&mut self, value: &str, ty: Ty) -> String {
        let slot = self.name('%');
        self.text.insert_str(0, &format!("{slot}n = arith.constant 1 : i32\n{slot} = llvm.alloca {slot}n x {ty} : (i32) -> !llvm.ptr<5>\n"));
        line!(self, "llvm.store {value}, {slot} : {ty}, !llvm.ptr<5>");
        slot
    }

    fn declare(&mut self, ty: Ty, spread: Spread) {
        let start = self.number(self.variables.len() % TABLE, "i32");
        let index = match spread {
            Spread::Divergent => op!(self, "arith.xori {start}, %thread : i32"),
            _ => start,
        };
        let value = self.look_up(&index, ty);
        let slot = self.slot(&value, ty);
        self.variables.push((slot, ty, spread));
    }

    fn below(&mut self, value: &str, bound: usize, ty: Ty) -> String {
        let bound = self.number(bound, ty);
        op!(self, "arith.remui {value}, {bound} : {ty}")
    }

    fn look_up(&mut self, index: &str, ty: Ty) -> String {
        let stored = if ty == "i1" || is_float(ty) { "i16" } else { ty };
        let index = self.below(index, TABLE, "i32");
        let address = self.element("%table", 1, &index, stored);
        let value = op!(self, "llvm.load {address} : !llvm.ptr<1> -> {stored}");
        self.convert(&value, stored, ty)
    }

    /// As an `i64`, with every NaN as one number.
    fn bits(&mut self, value: &str, ty: Ty) -> String {
        if !is_float(ty) {
            return self.convert(value, ty, "i64");
        }
        let integer = ["i16", "i32", "i64"][width(ty) as usize / 32];
        let is_nan = op!(self, "arith.cmpf uno, {value}, {value} : {ty}");
        let marker = self.number("123.0", ty);
        let number = op!(self, "arith.select {is_nan}, {marker}, {value} : {ty}");
        let bits = op!(self, "arith.bitcast {number} : {ty} to {integer}");
        self.convert(&bits, integer, "i64")
    }

    fn convert(&mut self, value: &str, from: Ty, to: Ty) -> String {
        let is_widened = width(from) < width(to);
        let name = match (is_float(from), is_float(to)) {
            _ if from == to => return value.into(),
            (true, false) if to == "i1" || self.random.bool() => {
                let bits = self.bits(value, from);
                return self.convert(&bits, "i64", to);
            }
            (true, false) => {
                let low = self.number("-100.0", from);
                let high = self.number("100.0", from);
                let raised = op!(self, "arith.maxnumf {value}, {low} : {from}");
                let clamped = op!(self, "arith.minnumf {raised}, {high} : {from}");
                return op!(self, "arith.fptosi {clamped} : {from} to {to}");
            }
            (true, true) if is_widened => "extf",
            (true, true) => "truncf",
            (false, true) => self.pick(&["sitofp", "uitofp"]),
            (false, false) if is_widened => self.pick(&["extsi", "extui"]),
            (false, false) => "trunci",
        };
        op!(self, "arith.{name} {value} : {from} to {to}")
    }

    fn constant(&mut self, ty: Ty) -> String {
        if ty == "i1" {
            return op!(self, "arith.constant {}", self.random.bool());
        }
        if is_float(ty) {
            let number = self.pick(&["0.0", "-0.0", "0.5", "1.0", "-2.0", "4.0", "3.25", "1.0e-3", "-777.0"]);
            return self.number(number, ty);
        }
        let power = 1i64 << self.random.u32(..width(ty));
        let choices = [self.random.i64(-17..66), power, power.wrapping_sub(1), self.random.i64(..)];
        let spare = 64 - width(ty);
        let number = self.pick(&choices) << spare >> spare;
        self.number(number, ty)
    }

    fn leaf(&mut self, ty: Ty, spread: Spread) -> String {
        let known: Vec<_> = self.variables.iter().filter(|variable| variable.2 <= spread).cloned().collect();
        let (value, own) = match self.random.u8(..10) {
            0 | 1 => return self.constant(ty),
            2 | 3 if spread == Spread::Divergent => ("%thread".into(), "i32"),
            2 => ("%narrow".into(), "i32"),
            3 => ("%wide".into(), "i64"),
            _ => {
                let tries = [(); 3].map(|()| self.random.usize(..known.len()));
                let best = tries.into_iter().max_by_key(|&at| (known[at].2 == spread, known[at].1 == ty));
                let (slot, own, _) = &known[best.unwrap()];
                (op!(self, "llvm.load {slot} : !llvm.ptr<5> -> {own}"), *own)
            }
        };
        self.convert(&value, own, ty)
    }

    fn expression(&mut self, ty: Ty, spread: Spread, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1 + self.random.u8(..4) / 3) else {
            return self.leaf(ty, spread);
        };
        match self.random.u8(..12) {
            0 => {
                let condition = self.expression("i1", spread, 1);
                let [a, b] = [(); 2].map(|()| self.expression(ty, spread, depth));
                op!(self, "arith.select {condition}, {a}, {b} : {ty}")
            }
            1 => {
                let from = self.any_type();
                let value = self.expression(from, spread, depth + 1);
                self.convert(&value, from, ty)
            }
            2 => {
                let index = self.expression("i32", spread, depth);
                self.look_up(&index, ty)
            }
            3.. if ty == "i1" && self.random.u8(..4) > 0 => self.comparison(spread, depth),
            _ if is_float(ty) => self.float(ty, spread, depth),
            _ => self.integer(ty, spread, depth),
        }
    }

    fn comparison(&mut self, spread: Spread, depth: u8) -> String {
        let ty = self.any_type();
        let [a, b] = [depth, 0].map(|depth| self.expression(ty, spread, depth));
        let test = if is_float(ty) {
            self.pick(&["f olt", "f ule", "f oge", "f ugt", "f one", "f ueq"])
        } else {
            self.pick(&[
                "i slt", "i sge", "i sgt", "i sle", "i ult", "i ule", "i ugt", "i uge", "i eq", "i ne",
            ])
        };
        op!(self, "arith.cmp{test}, {a}, {b} : {ty}")
    }

    fn float(&mut self, ty: Ty, spread: Spread, depth: u8) -> String {
        let a = self.expression(ty, spread, depth);
        if self.random.u8(..3) == 0 {
            let name = self.pick(&["arith.negf", "arith.negf", "math.absf", "math.floor", "math.roundeven"]);
            return op!(self, "{name} {a} : {ty}");
        }
        let b = self.expression(ty, spread, depth);
        match self.pick(&["addf", "addf", "subf", "mulf", "mulf", "divf", "maximumf", "fma"]) {
            "fma" => op!(self, "math.fma {a}, {b}, {} : {ty}", self.leaf(ty, spread)),
            name => op!(self, "arith.{name} {a}, {b} : {ty}"),
        }
    }

    fn integer(&mut self, ty: Ty, spread: Spread, depth: u8) -> String {
        let a = self.expression(ty, spread, depth);
        let other = self.pick(&[Spread::Uniform, spread, spread]);
        let b = self.expression(ty, other, depth);
        match self.random.u8(..20) {
            _ if ty == "i1" => op!(self, "arith.{} {a}, {b} : i1", self.pick(&["andi", "ori", "xori"])),
            0..4 => {
                let amount = self.below(&b, width(ty) as usize, ty);
                op!(self, "arith.{} {a}, {amount} : {ty}", self.pick(&["shli", "shrsi", "shrui"]))
            }
            4 => {
                let mut divisor = self.pick(&["3", "7", "8", "10", "100"]).to_owned();
                divisor = self.number(divisor, ty);
                if self.random.u8(..width(ty) as u8) < 8 {
                    let small = self.below(&b, 16, ty);
                    divisor = op!(self, "arith.addi {small}, {divisor} : {ty}");
                }
                op!(self, "arith.{} {a}, {divisor} : {ty}", self.pick(&["divsi", "divui", "remsi", "remui"]))
            }
            5 => op!(self, "math.{} {a} : {ty}", self.pick(&["absi", "ctlz", "cttz", "ctpop"])),
            6..9 => op!(self, "arith.{} {a}, {b} : {ty}", self.pick(&["minsi", "maxsi", "minui", "maxui"])),
            _ => {
                let name = self.pick(&["addi", "addi", "subi", "muli", "andi", "ori", "xori"]);
                op!(self, "arith.{name} {a}, {b} : {ty}")
            }
        }
    }

    fn assign(&mut self, is_convergent: bool) {
        let choices = self.variables.iter().filter(|variable| is_convergent || variable.2 != Spread::Uniform);
        let (slot, ty, spread) = self.random.choice(choices.collect::<Vec<_>>()).unwrap().clone();
        let value = self.expression(ty, spread, 2);
        line!(self, "llvm.store {value}, {slot} : {ty}, !llvm.ptr<5>");
    }

    /// Lets a value change the output.
    fn keep(&mut self, value: &str, from: Ty) {
        let choices = self.variables.iter().filter(|variable| variable.2 == Spread::Divergent);
        let (slot, ty, _) = self.random.choice(choices.collect::<Vec<_>>()).unwrap().clone();
        let value = self.convert(value, from, ty);
        let old = op!(self, "llvm.load {slot} : !llvm.ptr<5> -> {ty}");
        let new = op!(self, "arith.{} {old}, {value} : {ty}", if is_float(ty) { "addf" } else { "xori" });
        line!(self, "llvm.store {new}, {slot} : {ty}, !llvm.ptr<5>");
    }

    /// Stores to the thread's own bytes, and loads from them.
    fn access(&mut self) {
        let space = self.pick(&[1, 3, 5]);
        for is_store in [true, false] {
            let ty = self.pick(&INTEGERS);
            let index = self.leaf("i32", Spread::Divergent);
            let index = self.below(&index, 128 / width(ty) as usize, "i32");
            let mut address = self.element(&format!("%own{space}"), space, &index, ty);
            let mut pointer = format!("!llvm.ptr<{space}>");
            let is_atomic = width(ty) >= 32 && space != 5 && self.random.u8(..3) == 0;
            if self.random.u8(..6) == 0 {
                let other = op!(self, "llvm.addrspacecast %own1 : !llvm.ptr<1> to !llvm.ptr");
                let own = op!(self, "llvm.addrspacecast {address} : {pointer} to !llvm.ptr");
                let condition = self.expression("i1", Spread::Divergent, 1);
                address = op!(self, "llvm.select {condition}, {own}, {other} : i1, !llvm.ptr");
                pointer = "!llvm.ptr".into();
            }
            let value = self.expression(ty, Spread::Divergent, 1);
            let found = if is_atomic {
                let name = self.pick(&["sub", "add", "nand", "umin", "max", "uinc_wrap"]);
                op!(
                    self,
                    "llvm.atomicrmw {name} {address}, {value} syncscope(\"agent\") monotonic : {pointer}, {ty}"
                )
            } else if is_store {
                line!(self, "llvm.store {value}, {address} : {ty}, {pointer}");
                continue;
            } else {
                op!(self, "llvm.load {address} : {pointer} -> {ty}")
            };
            self.keep(&found, ty);
        }
    }

    /// An update whose order among threads does not matter.
    fn accumulate(&mut self, may_use_lds: bool) {
        let spread = self.pick(&[Spread::Uniform, Spread::Divergent]);
        if may_use_lds && self.random.bool() {
            let value = self.expression("i32", spread, 1);
            op!(
                self,
                "llvm.atomicrmw add %counter, {value} syncscope(\"workgroup\") monotonic : !llvm.ptr<3>, i32"
            );
            return;
        }
        let word = self.random.usize(..ATOMICS.len());
        let ty = ["i32", "i64"][word % 2];
        let value = self.expression(ty, spread, 1);
        let index = self.number(word, "i32");
        let address = self.element("%out", 1, &index, "i64");
        let ordering = self.pick(&["monotonic", "monotonic", "acq_rel"]);
        op!(self, "llvm.atomicrmw {} {address}, {value} {ordering} : !llvm.ptr<1>, {ty}", ATOMICS[word]);
    }

    /// Takes a value from other threads.
    fn exchange(&mut self) {
        let ty = self.pick(&["i32", "i32", "i64", "i16"]);
        let value = self.expression(ty, Spread::Divergent, 1);
        let found = match self.random.u8(..3) {
            0 => {
                let offset = self.leaf("i32", Spread::Uniform);
                let offset = self.below(&offset, 8, "i32");
                let lanes = self.number(32, "i32");
                let name = self.name('%');
                line!(self, "{name}, {name}v = gpu.shuffle xor {value}, {offset}, {lanes} : {ty}");
                // Only the lanes below the width take part.
                let is_low = op!(self, "arith.cmpi ult, %thread, {lanes} : i32");
                op!(self, "arith.select {is_low}, {name}, {value} : {ty}")
            }
            1 => {
                let name = self.pick(&["add", "maxsi", "xor"]);
                op!(self, "gpu.subgroup_reduce {name} {value} uniform cluster(size = 8) : ({ty}) -> {ty}")
            }
            _ => {
                let own = self.element("%shared", 3, "%thread", "i64");
                line!(self, "llvm.store {value}, {own} : {ty}, !llvm.ptr<3>\ngpu.barrier");
                let index = self.leaf("i32", Spread::Divergent);
                let index = self.below(&index, self.threads, "i32");
                let other = self.element("%shared", 3, &index, "i64");
                let found = op!(self, "llvm.load {other} : !llvm.ptr<3> -> {ty}");
                self.barrier();
                found
            }
        };
        self.keep(&found, ty);
    }

    /// A jump that only some threads take may not pass a place where all must meet.
    fn exit(&mut self, is_convergent: bool) -> Option<String> {
        let count = self.exits.iter().rev().take_while(|exit| is_convergent || !exit.is_convergent).count();
        self.random.choice(&self.exits[self.exits.len() - count..]).map(|exit| exit.label.clone())
    }

    fn statements(&mut self, is_convergent: bool, depth: usize) {
        self.assign(is_convergent);
        for _ in 0..self.random.usize(..4).min(self.budget) {
            self.statement(is_convergent, depth + 1);
        }
    }

    fn statement(&mut self, is_convergent: bool, depth: usize) {
        self.budget = self.budget.saturating_sub(1);
        let spread = self.pick(&[Spread::Uniform, Spread::Mixed, Spread::Divergent, Spread::Divergent]);
        let stays_convergent = is_convergent && spread == Spread::Uniform;
        match self.random.u8(..20) {
            0..6 if depth < 4 => self.branch(spread, stays_convergent, depth),
            6..10 if depth < 4 && self.loops < 2 => self.repeat(spread, stays_convergent, depth),
            10 if depth < 4 => {
                let label = self.name('^');
                self.exits.push(Exit { label: label.clone(), is_convergent: stays_convergent });
                self.statements(stays_convergent, depth);
                self.exits.pop();
                line!(self, "cf.br {label}\n{label}:");
            }
            0..14 => match self.exit(stays_convergent) {
                Some(exit) => {
                    let condition = self.expression("i1", spread, 2);
                    let next = self.name('^');
                    line!(self, "cf.cond_br {condition}, {exit}, {next}\n{next}:");
                }
                None => self.assign(is_convergent),
            },
            14 | 15 if is_convergent => self.exchange(),
            16 | 17 => self.access(),
            18 => self.accumulate(self.exits.first().is_none_or(|exit| exit.label != "^end")),
            _ => self.assign(is_convergent),
        }
    }

    fn branch(&mut self, spread: Spread, is_convergent: bool, depth: usize) {
        let arms: Vec<_> = (0..self.pick(&[1, 1, 2, 2, 3])).map(|_| self.name('^')).collect();
        let end = self.name('^');
        if let [first, second, third] = &arms[..] {
            let value = self.expression("i32", spread, 1);
            let case = self.below(&value, 4, "i32");
            line!(self, "cf.switch {case} : i32, [default: {end}, 0: {first}, 1: {second}, 3: {third}]");
        } else {
            let condition = self.expression("i1", spread, 2);
            line!(self, "cf.cond_br {condition}, {}, {}", arms[0], arms.get(1).unwrap_or(&end));
        }
        for (number, arm) in arms.iter().enumerate() {
            line!(self, "{arm}:");
            self.statements(is_convergent, depth);
            let exit = if self.random.u8(..3) == 0 { self.exit(is_convergent) } else { None };
            // One arm falls through to the next.
            let next = if arms.len() == 3 && number == 0 { &arms[1] } else { &end };
            line!(self, "cf.br {}", exit.as_ref().unwrap_or(next));
        }
        line!(self, "{end}:");
    }

    fn repeat(&mut self, spread: Spread, is_convergent: bool, depth: usize) {
        let [head, body, latch, end] = [(); 4].map(|()| self.name('^'));
        let bound = self.expression("i32", spread, 1);
        let bound = self.below(&bound, 4, "i32");
        let zero = self.number(0, "i32");
        let slot = self.slot(&zero, "i32");
        line!(self, "cf.br {head}\n{head}:");
        let turn = op!(self, "llvm.load {slot} : !llvm.ptr<5> -> i32");
        let next = op!(self, "arith.addi {turn}, %one : i32");
        line!(self, "llvm.store {next}, {slot} : i32, !llvm.ptr<5>");
        let goes_on = op!(self, "arith.cmpi ult, {turn}, {bound} : i32");
        let test = |target: &str| format!("cf.cond_br {goes_on}, {target}, {end}");
        let (top, bottom, again) = match self.random.bool() {
            true => (test(&body), format!("cf.br {head}"), self.pick(&[&head, &latch])),
            false => (format!("cf.br {body}"), test(&head), &latch),
        };
        line!(self, "{top}\n{body}:");
        self.exits.extend([&end, again].map(|label| Exit { label: label.clone(), is_convergent }));
        self.loops += 1;
        self.keep(&turn, "i32");
        self.statements(is_convergent, depth);
        self.loops -= 1;
        self.exits.truncate(self.exits.len() - 2);
        line!(self, "cf.br {latch}\n{latch}:\n{bottom}\n{end}:");
        if self.random.bool() {
            self.keep(&turn, "i32");
        }
    }
}
