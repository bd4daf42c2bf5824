//! Random integer expressions, in the shapes that the optimiser has folds for.

use lowtide_ir::number::sign_extend;

use super::{Generator, VARIABLES};

const PREDICATES: [&str; 10] = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];

impl Generator {
    pub(super) fn width(&mut self) -> u32 {
        self.pick(&[8, 16, 24, 32, 32, 32, 32, 64, 64, 64, 96, 128])
    }

    /// Small, near a power of two, a mask of whole bytes, or anything.
    pub(super) fn number(&mut self, bits: u32) -> i64 {
        let bits = bits.min(64);
        let power = 1i64 << self.pick(&[1, 2, 4, 8, 15, 16, 24, 31, 32, 63]).min(bits - 1);
        let number = match self.random.u8(..6) {
            0 | 1 => self.random.i64(-3..20),
            2 => power.wrapping_mul(self.pick(&[1, -1])).wrapping_add(self.random.i64(-1..=1)),
            3 => i64::from_le_bytes([(); 8].map(|()| self.pick(&[0, 0xFF]))),
            _ => self.random.i64(..),
        };
        sign_extend(number as u64, bits)
    }

    pub(super) fn constant(&mut self, number: i64, bits: u32) -> String {
        let number = if bits == 1 { number & 1 } else { sign_extend(number as u64, bits.min(64)) };
        self.emit(format_args!("llvm.mlir.constant({number} : i{bits}) : i{bits}"))
    }

    pub(super) fn by(&mut self, op: &str, value: &str, number: i64, bits: u32) -> String {
        let number = self.constant(number, bits);
        self.emit(format_args!("llvm.{op} {value}, {number} : i{bits}"))
    }

    pub(super) fn resize(&mut self, value: &str, from: u32, to: u32) -> String {
        let op = if from > to { "trunc" } else { self.pick(&["zext", "sext"]) };
        if from == to {
            value.into()
        } else {
            self.emit(format_args!("llvm.{op} {value} : i{from} to i{to}"))
        }
    }

    /// A number from the table, which is the same for all threads.
    pub(super) fn uniform(&mut self, bits: u32) -> String {
        let entry = self.random.usize(..32);
        self.entry_of_table(&entry.to_string(), "", bits)
    }

    fn entry_of_table(&mut self, entry: &str, entry_type: &str, bits: u32) -> String {
        let address = self.emit(format_args!(
            "llvm.getelementptr %table[{entry}] : (!llvm.ptr{entry_type}) -> !llvm.ptr, i64"
        ));
        let number = self.emit(format_args!("llvm.load {address} : !llvm.ptr -> i64"));
        self.resize(&number, 64, bits)
    }

    /// A number from the table, which differs between threads.
    pub(super) fn input(&mut self, bits: u32) -> String {
        let factor = self.random.i64(1..32);
        let start = self.random.i64(0..32);
        let entry = self.by("mul", "%id", factor, 32);
        let entry = self.by("add", &entry, start, 32);
        let entry = self.by("and", &entry, 31, 32);
        self.entry_of_table(&entry, ", i32", bits)
    }

    /// Mostly a recent value or a variable.
    pub(super) fn value(&mut self, bits: u32) -> String {
        let (name, own) = match self.random.u8(..10) {
            0 => return self.input(bits),
            1..4 => {
                let which = self.random.usize(..VARIABLES.len());
                (self.variables[which].clone(), VARIABLES[which])
            }
            4 | 5 => self.values[self.random.usize(..self.values.len())].clone(),
            _ => {
                self.values[self.random.usize(self.values.len().saturating_sub(4)..self.values.len())].clone()
            }
        };
        self.resize(&name, own, bits)
    }

    pub(super) fn condition(&mut self, is_uniform: bool) -> String {
        let bits = self.pick(&[8, 32, 32, 64]);
        let lhs = if is_uniform { self.uniform(bits) } else { self.expression(bits, 1) };
        if !is_uniform {
            self.values.push((lhs.clone(), bits));
        }
        let rhs = if is_uniform || !self.one_in(3) {
            let number = self.number(bits);
            self.constant(number, bits)
        } else {
            self.value(bits)
        };
        let predicate = self.pick(&PREDICATES);
        let holds = self.emit(format_args!("llvm.icmp \"{predicate}\" {lhs}, {rhs} : i{bits}"));
        if is_uniform || !self.one_in(4) {
            return holds;
        }
        let op = self.pick(&["and", "or", "xor"]);
        let other = self.value(1);
        self.emit(format_args!("llvm.{op} {holds}, {other} : i1"))
    }

    pub(super) fn expression(&mut self, bits: u32, depth: u32) -> String {
        if depth == 0 {
            return self.value(bits);
        }
        let ty = format!("i{bits}");
        let lhs = self.expression(bits, depth - 1);
        let number = self.number(bits);
        let rhs = |this: &mut Self| {
            let depth = this.random.u32(..depth);
            if this.one_in(4) { this.constant(number, bits) } else { this.expression(bits, depth) }
        };
        let plain = self.pick(&["add", "add", "sub", "mul", "and", "and", "or", "xor"]);
        let shift = self.pick(&["shl", "lshr", "ashr"]);
        let division = self.pick(&["udiv", "sdiv", "urem", "srem"]);
        let op = match self.random.u8(..20) {
            0..5 => return self.by(plain, &lhs, number, bits),
            5..8 => {
                let distance = self.pick(&[1, 2, 3, 8, 8, 16, 24, 31, 32, 40, bits - 1]) % bits;
                return self.by(shift, &lhs, distance.into(), bits);
            }
            8 => {
                let distance = rhs(self);
                format!(
                    "llvm.{shift} {lhs}, {} : {ty}",
                    self.by("and", &distance, (1 << bits.ilog2()) - 1, bits)
                )
            }
            9 if bits <= 64 && !matches!(number, 0 | -1) => return self.by(division, &lhs, number, bits),
            10 if bits <= 64 => {
                let divisor = rhs(self);
                let even = self.by("and", &divisor, number & !1, bits);
                format!("llvm.{division} {lhs}, {} : {ty}", self.by("or", &even, 2, bits))
            }
            11 => {
                let name = self
                    .pick(&["smin", "smax", "umin", "umax", "sadd.sat", "usub.sat", "uadd.sat", "ssub.sat"]);
                format!("llvm.intr.{name}({lhs}, {}) : ({ty}, {ty}) -> {ty}", rhs(self))
            }
            12 => {
                let other = rhs(self);
                let condition = match self.pick(&PREDICATES) {
                    "eq" | "ne" => self.value(1),
                    predicate => self.emit(format_args!("llvm.icmp \"{predicate}\" {lhs}, {other} : {ty}")),
                };
                let first = if self.one_in(3) { self.constant(number / 2, bits) } else { lhs };
                format!("llvm.select {condition}, {first}, {other} : i1, {ty}")
            }
            13 | 14 => {
                let other = self.width();
                let there = self.resize(&lhs, bits, other);
                let changed = self.by(plain, &there, number, other);
                return self.resize(&changed, other, bits);
            }
            15 if bits.is_power_of_two() => {
                let other = rhs(self);
                return self.permute([lhs, other], bits);
            }
            16 if bits.is_power_of_two() && bits > 8 => {
                match self.pick(&["bswap", "ctpop", "bitreverse", "fshl", "fshr"]) {
                    name @ ("fshl" | "fshr") => {
                        format!(
                            "llvm.intr.{name}({lhs}, {}, {}) : ({ty}, {ty}, {ty}) -> {ty}",
                            rhs(self),
                            rhs(self)
                        )
                    }
                    name => format!("llvm.intr.{name}({lhs}) : ({ty}) -> {ty}"),
                }
            }
            _ => format!("llvm.{plain} {lhs}, {} : {ty}", rhs(self)),
        };
        self.emit(op)
    }

    /// Lanes of either value, in any order.
    fn permute(&mut self, values: [String; 2], bits: u32) -> String {
        let lane = self.pick(&[4, 8, 8, 16, 32]).min(bits / 2);
        let count = bits / lane;
        let vector = format!("vector<{count}xi{lane}>");
        let [first, second] =
            values.map(|value| self.emit(format_args!("llvm.bitcast {value} : i{bits} to {vector}")));
        let mask: Vec<_> = (0..count)
            .map(|own| if self.random.bool() { own } else { self.random.u32(..2 * count) })
            .collect();
        let mixed = self.emit(format_args!("llvm.shufflevector {first}, {second} {mask:?} : {vector}"));
        self.emit(format_args!("llvm.bitcast {mixed} : {vector} to i{bits}"))
    }
}
