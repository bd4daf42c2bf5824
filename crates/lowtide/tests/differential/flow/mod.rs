//! Random kernels with unstructured branches, loops, calls, every kind of memory, shuffles and atomics.
//!
//! Each is `@k(%table, %out)`, for one block. A thread keeps to its own row of each memory, but for exchanges between
//! barriers and updates whose order does not matter, so all that it writes is determined.

mod memory;
mod values;

use std::fmt::Write;

use fastrand::Rng;
use memory::Pointer;

pub const THREADS: usize = 64;
/// The 64-bit numbers in a thread's row of `%out`. One more row is shared by all threads.
pub const ROW: usize = 64;
/// The widths of the variables, which each jump passes.
const VARIABLES: [u32; 6] = [32, 32, 64, 64, 16, 1];

pub struct Kernel {
    pub text: String,
    pub table: [i64; 32],
}

#[derive(Clone)]
struct Loop {
    /// All threads take the same turns.
    is_uniform: bool,
    exit: String,
    latch: String,
    /// The header and the next values of its counter and pointer, if a jump may go straight there.
    header: Option<(String, String)>,
    has_jumps: bool,
}

#[derive(Default)]
struct Generator {
    random: Rng,
    text: String,
    names: usize,
    /// The values in sight, with their widths.
    values: Vec<(String, u32)>,
    pointers: Vec<Pointer>,
    variables: Vec<String>,
    loops: Vec<Loop>,
    depth: usize,
    is_diverged: bool,
    has_returned: bool,
    is_kernel: bool,
}

pub fn kernel(seed: u64) -> Kernel {
    let mut generator = Generator { random: Rng::with_seed(seed), ..Generator::default() };
    let table = [(); 32].map(|()| generator.number(64));
    generator.line("gpu.module @m {");
    generator.line(memory::GLOBALS);
    generator.callee();
    generator.entry();
    Kernel { text: generator.text + "}\n", table }
}

fn types() -> String {
    VARIABLES.map(|bits| format!("i{bits}")).join(", ")
}

impl Generator {
    fn line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn emit(&mut self, op: impl std::fmt::Display) -> String {
        let name = self.name("%v");
        self.line(format_args!("{name} = {op}"));
        name
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn callee(&mut self) {
        self.line("func.func @f(%id: i32, %table: !llvm.ptr, %row: !llvm.ptr, %p: !llvm.ptr) -> i64 {");
        self.pointers = vec![Pointer::generic("%p")];
        self.is_diverged = true;
        self.function(3);
    }

    fn entry(&mut self) {
        self.line("gpu.func @k(%table: !llvm.ptr, %out: !llvm.ptr) kernel {");
        self.line("%thread = gpu.thread_id x\n%id = arith.index_cast %thread : index to i32");
        self.is_kernel = true;
        self.is_diverged = false;
        self.has_returned = false;
        self.set_up_memory();
        self.function(14);
    }

    fn function(&mut self, statements: usize) {
        self.values = vec![("%id".into(), 32)];
        self.variables = VARIABLES.map(|bits| self.input(bits)).into();
        (0..statements).for_each(|_| self.statement());
        self.leave();
        self.line("}");
    }

    fn leave(&mut self) {
        if self.is_kernel {
            self.write_out();
            return self.line("gpu.return");
        }
        let which = self.random.usize(..VARIABLES.len());
        let result = self.resize(&self.variables[which].clone(), VARIABLES[which], 64);
        self.line(format_args!("func.return {result} : i64"));
    }

    fn statement(&mut self) {
        let is_together = !self.is_diverged && !self.has_returned;
        match self.random.u8(..20) {
            0..3 if self.depth < 3 => self.branch(),
            3..6 if self.depth < 3 => self.repeat(),
            6 if self.depth < 2 => self.switch(),
            7 | 8 if self.depth > 0 => self.jump_out(),
            9 if is_together => self.shuffle(),
            10 if is_together => self.exchange(),
            11 => self.atomic(),
            12 if self.is_kernel => self.call(),
            13..17 => self.access(),
            _ => {
                let bits = self.width();
                let value = self.expression(bits, 3);
                self.keep(value, bits);
            }
        }
    }

    /// Writes a value out, or gives it to a variable.
    fn keep(&mut self, value: String, bits: u32) {
        self.values.push((value.clone(), bits));
        if self.one_in(3) {
            return self.observe(&value, bits);
        }
        let which = self.random.usize(..VARIABLES.len());
        let own = VARIABLES[which];
        let mut value = self.resize(&value, bits, own);
        if self.random.bool() {
            let op = self.pick(&["add", "xor", "sub"]);
            value = self.emit(format!("llvm.{op} {}, {value} : i{own}", self.variables[which]));
        }
        self.variables[which] = value;
    }

    /// A jump's target with its operands. `more` is a counter and a pointer, with their types.
    fn edge(&self, label: &str, more: Option<&str>) -> String {
        let variables = self.variables.join(", ");
        match more.and_then(|more| more.split_once(" : ")) {
            Some((values, own)) => format!("{label}({variables}, {values} : {}, {own})", types()),
            None => format!("{label}({variables} : {})", types()),
        }
    }

    fn jump(&mut self, label: &str) {
        self.line(format!("cf.br {}", self.edge(label, None)));
    }

    /// Starts a block that takes the variables, and then `more`.
    fn merge(&mut self, label: &str, more: &str) {
        self.variables = VARIABLES.map(|_| self.name("%a")).into();
        let arguments: Vec<_> =
            self.variables.iter().zip(VARIABLES).map(|(name, bits)| format!("{name}: i{bits}")).collect();
        self.line(format_args!("{label}({}{more}):", arguments.join(", ")));
    }

    fn statements(&mut self, is_uniform: bool) {
        let was_diverged = self.is_diverged;
        self.is_diverged |= !is_uniform;
        self.depth += 1;
        (0..self.random.usize(1..5)).for_each(|_| self.statement());
        self.depth -= 1;
        self.is_diverged = was_diverged;
    }

    /// A block whose values stay inside it.
    fn arm(&mut self, label: &str, end: impl FnOnce(&mut Self)) {
        let before = (self.values.len(), self.pointers.len(), self.variables.clone());
        self.line(format_args!("{label}:"));
        end(self);
        self.values.truncate(before.0);
        self.pointers.truncate(before.1);
        self.variables = before.2;
    }

    fn arm_to(&mut self, label: &str, is_uniform: bool, end: &str) {
        self.arm(label, |this| {
            this.statements(is_uniform);
            this.jump(end);
        });
    }

    fn branch(&mut self) {
        let is_uniform = self.one_in(3);
        let condition = self.condition(is_uniform);
        let [first, second, end] = [(); 3].map(|()| self.name("^b"));
        let has_else = self.random.bool();
        let otherwise = if has_else { second.clone() } else { self.edge(&end, None) };
        self.line(format_args!("cf.cond_br {condition}, {first}, {otherwise}"));
        // Going on to the second arm makes a short-circuit `or`, which does not nest.
        let falls_through = has_else && self.one_in(4);
        self.arm(&first, |this| {
            this.statements(is_uniform);
            if falls_through {
                let again = this.condition(is_uniform);
                this.line(format!("cf.cond_br {again}, {second}, {}", this.edge(&end, None)));
            } else {
                this.jump(&end);
            }
        });
        if has_else {
            self.arm_to(&second, is_uniform, &end);
        }
        self.merge(&end, "");
    }

    fn switch(&mut self) {
        let value = self.value(32);
        let value = self.by("and", &value, 3, 32);
        let [first, second, end] = [(); 3].map(|()| self.name("^b"));
        let default = self.edge(&end, None);
        self.line(format_args!(
            "cf.switch {value} : i32, [default: {default}, 0: {first}, 2: {second}, 3: {first}]"
        ));
        [first, second].iter().for_each(|label| self.arm_to(label, false, &end));
        self.merge(&end, "");
    }

    /// Perhaps breaks from a loop, continues one, or returns.
    fn jump_out(&mut self) {
        let target = self.random.usize(..=self.loops.len());
        let is_uniform = match self.loops.get(target).map(|own| own.is_uniform) {
            Some(is_uniform) => is_uniform,
            None if self.one_in(2) => return,
            None => self.loops.iter().any(|around| around.is_uniform),
        };
        if is_uniform && self.is_diverged {
            return;
        }
        let condition = self.condition(is_uniform);
        let [out, on] = [(); 2].map(|()| self.name("^b"));
        self.line(format_args!("cf.cond_br {condition}, {out}, {on}"));
        self.arm(&out, |this| {
            if this.random.bool() {
                this.access();
            }
            let Some(own) = this.loops.get(target).cloned() else {
                this.has_returned |= !is_uniform || this.is_diverged;
                return this.leave();
            };
            this.loops[target].has_jumps = true;
            match (this.random.u8(..4), &own.header) {
                (0, Some((header, next))) => this.line(format!("cf.br {}", this.edge(header, Some(next)))),
                (0 | 1, _) => this.jump(&own.latch),
                _ => this.jump(&own.exit),
            }
        });
        self.line(format_args!("{on}:"));
    }

    /// A number from `base` to 7 more.
    fn bound(&mut self, base: i64, bits: u32, is_uniform: bool) -> String {
        if self.random.bool() {
            let number = base + self.random.i64(0..8);
            return self.constant(number, bits);
        }
        let value = if is_uniform { self.uniform(bits) } else { self.value(bits) };
        let small = self.by("and", &value, 7, bits);
        self.by("add", &small, base, bits)
    }

    /// A loop of at most ten turns, which also steps a pointer.
    fn repeat(&mut self) {
        let is_uniform = !self.is_diverged && !self.has_returned && self.random.bool();
        let bits = self.pick(&[16, 32, 32, 64, 64]);
        let (predicate, step) = self.pick(&[
            ("slt", 1),
            ("slt", 1),
            ("slt", 3),
            ("sle", 2),
            ("ult", 1),
            ("ule", 2),
            ("sgt", -1),
            ("sge", -2),
        ]);
        let edge = 1 << (bits.min(32) - 1);
        let near = if bits == 64 { self.pick(&[edge - 4, 2 * edge - 4]) } else { edge - 16 };
        let base: i64 = self.pick(&[0, 0, 0, near, -4, -near]);
        let base = if predicate.starts_with('u') { base.abs() } else { base };
        let start = if self.random.bool() {
            self.constant(base + 7 * i64::from(step < 0), bits)
        } else {
            self.bound(base, bits, is_uniform)
        };
        let limit = self.bound(base, bits, is_uniform);
        let first = self.whole_row();
        let [header, body, latch, exit] = [(); 4].map(|()| self.name("^b"));
        let [counter, pointer] = ["%i", "%p"].map(|prefix| self.name(prefix));
        let own = format!("i{bits}, {}", first.ty);
        self.line(format!("cf.br {}", self.edge(&header, Some(&format!("{start}, {} : {own}", first.name)))));
        self.merge(&header, &format!(", {counter}: i{bits}, {pointer}: {}", first.ty));
        let pointer = Pointer { name: pointer, room: 16, alignment: 4, ..first };
        self.values.push((counter.clone(), bits));
        self.pointers.push(pointer.clone());
        let outside = (self.values.len(), self.pointers.len());
        let advance = |this: &mut Self| {
            let flags = this.pick(&["", " overflow<nsw>"]);
            let step = this.constant(step, bits);
            let next = this.emit(format_args!("llvm.add {counter}, {step}{flags} : i{bits}"));
            (format!("{next}, {} : {own}", this.offset(&pointer, "4")), next)
        };
        let test = |this: &mut Self, value: &str| {
            this.emit(format_args!("llvm.icmp \"{predicate}\" {value}, {limit} : i{bits}"))
        };
        let tests_first = !self.one_in(3);
        if tests_first {
            let goes_on = test(self, &counter);
            self.line(format!("cf.cond_br {goes_on}, {body}, {}\n{body}:", self.edge(&exit, None)));
        }
        let straight = (tests_first && self.one_in(3)).then(|| (header.clone(), advance(self).0));
        self.loops.push(Loop {
            is_uniform,
            exit: exit.clone(),
            latch: latch.clone(),
            header: straight,
            has_jumps: false,
        });
        self.statements(is_uniform);
        let has_jumps = self.loops.pop().is_some_and(|own| own.has_jumps);
        self.jump(&latch);
        self.merge(&latch, "");
        let (passed, next) = advance(self);
        let back = self.edge(&header, Some(&passed));
        if tests_first {
            self.line(format_args!("cf.br {back}"));
        } else {
            let goes_on = test(self, &next);
            self.line(format!("cf.cond_br {goes_on}, {back}, {}", self.edge(&exit, None)));
        }
        // Otherwise the body's values are in sight after the loop.
        if tests_first || has_jumps {
            self.values.truncate(outside.0);
            self.pointers.truncate(outside.1);
        }
        self.merge(&exit, "");
    }

    fn call(&mut self) {
        let value = self.value(32);
        let pointer = self.whole_row();
        let pointer = self.generic(&pointer).name;
        let result = self.emit(format_args!(
            "func.call @f({value}, %table, %row, {pointer}) : (i32, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> i64"
        ));
        self.keep(result, 64);
    }

    fn shuffle(&mut self) {
        let bits = self.pick(&[32, 32, 64]);
        let value = self.value(bits);
        let mode = self.pick(&["xor", "up", "down", "idx"]);
        let distance = self.uniform(32);
        let distance = self.by("and", &distance, 31, 32);
        let size = self.emit("gpu.subgroup_size : index");
        let size = self.emit(format_args!("arith.index_cast {size} : index to i32"));
        let [moved, is_valid] = [(); 2].map(|()| self.name("%s"));
        self.line(format_args!(
            "{moved}, {is_valid} = gpu.shuffle {mode} {value}, {distance}, {size} : i{bits}"
        ));
        let result = self.emit(format_args!("llvm.select {is_valid}, {moved}, {value} : i1, i{bits}"));
        self.keep(result, bits);
    }
}
