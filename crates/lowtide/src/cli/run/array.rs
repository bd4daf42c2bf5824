//! An array that the command holds: what is in it, in a line, and how it differs from another.

use lowtide::internal::{Element, FloatFormat, NumberKind, little_endian, shortest_general, sign_extend};

const SHOWN: usize = 8;

#[derive(Clone)]
pub struct Array {
    pub bytes: Vec<u8>,
    pub element: Element,
    pub shape: Vec<usize>,
    pub is_column_major: bool,
    /// The type as its file spelt it.
    pub descr: Option<String>,
    /// What the kernel takes its bits for, if they are a float.
    pub format: Option<FloatFormat>,
    /// That by which the other arguments know it.
    pub address: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Value {
    Int(i128),
    Float(f64),
}

impl Value {
    fn as_float(self) -> f64 {
        match self {
            // Converting all 128 bits is a slow call.
            Self::Int(value @ ..0) => value as i64 as f64,
            Self::Int(value) => value as u64 as f64,
            Self::Float(value) => value,
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => f.write_str(&shortest_general(value)),
        }
    }
}

impl Array {
    /// A complex number is read as its two parts, and a record as its bytes.
    fn part_bytes(&self) -> usize {
        match (self.element.kind, self.element.bytes) {
            (NumberKind::Complex, bytes @ (8 | 16)) => bytes / 2,
            (_, bytes @ (1 | 2 | 4 | 8)) => bytes,
            _ => 1,
        }
    }

    fn float_format(&self) -> Option<FloatFormat> {
        let is_float = matches!(self.element.kind, NumberKind::Float | NumberKind::Complex);
        let fits = |format: &FloatFormat| {
            format.width().div_ceil(8).next_power_of_two() as usize == self.part_bytes()
        };
        self.format
            .filter(fits)
            .or(FloatFormat::from_name(&format!("f{}", 8 * self.part_bytes())).filter(|_| is_float))
    }

    /// In the order that they are stored.
    fn values(&self) -> impl Iterator<Item = Value> + Clone {
        let format = self.float_format();
        self.bytes.chunks(self.part_bytes()).map(move |bytes| {
            let bits = || little_endian(bytes);
            match (format, self.element.kind, bytes.as_array()) {
                (Some(FloatFormat::F32), _, Some(&word)) => Value::Float(f32::from_le_bytes(word).into()),
                (Some(format), ..) => Value::Float(format.decode(bits().into())),
                (_, NumberKind::Signed, _) => Value::Int(sign_extend(bits(), 8 * bytes.len() as u32).into()),
                _ => Value::Int(bits().into()),
            }
        })
    }

    fn indices(&self, part: usize) -> Vec<usize> {
        let mut left = part * self.part_bytes() / self.element.bytes;
        let mut indices = self.shape.clone();
        for step in 0..indices.len() {
            let dim = if self.is_column_major { step } else { indices.len() - 1 - step };
            (indices[dim], left) = (left % self.shape[dim], left / self.shape[dim]);
        }
        indices
    }

    pub fn summary(&self) -> String {
        let name = self
            .format
            .filter(|_| self.element.kind != NumberKind::Complex)
            .map_or(self.element.to_string(), |format| format.name().into());
        let count = self.bytes.len() / self.part_bytes();
        let mut numbers = 0;
        let mut sum = 0.0;
        let mut values = self.values().filter(|value| !value.as_float().is_nan()).peekable();
        let mut extremes = values.peek().map(|&first| (first, first));
        if let Some((least, most)) = &mut extremes {
            values.for_each(|value| {
                if value < *least {
                    *least = value;
                } else if value > *most {
                    *most = value;
                }
                numbers += 1;
                sum += value.as_float();
            });
        }
        let mut shown: Vec<_> = self.values().take(SHOWN).map(|value| value.to_string()).collect();
        shown.extend((count > SHOWN).then(|| "...".into()));
        let mut text = format!("{:?} of {name}: {}", self.shape, shown.join(" "));
        if let Some((least, most)) = extremes {
            text += &format!("; min {least}, max {most}, mean {}", Value::Float(sum / numbers as f64));
        }
        match count - numbers {
            0 => text,
            nans => format!("{text}; {nans} NaN"),
        }
    }

    /// `None` if `cpu` has the same integers, and floats that are close for their size or for that of a typical one.
    pub fn differences(&self, cpu: &Self, tolerance: Option<f64>) -> Option<String> {
        let tolerance = tolerance
            .or(self.float_format().map(|format| 0.5f64.powi(format.mantissa_bits() as i32 / 2)))
            .unwrap_or(0.0);
        let sizes = cpu.values().map(|value| value.as_float().abs()).filter(|size| size.is_finite());
        let typical = sizes.clone().sum::<f64>() / sizes.count().max(1) as f64;
        let agree = |pair: &(Value, Value)| match *pair {
            (Value::Float(a), Value::Float(b)) if a.is_finite() && b.is_finite() => {
                (a - b).abs() <= tolerance * b.abs().max(typical)
            }
            (a, b) => a == b || (a.as_float().is_nan() && b.as_float().is_nan()),
        };
        let differing = self.values().zip(cpu.values()).enumerate().filter(|(_, pair)| !agree(pair));
        let line =
            |(at, (gpu, cpu))| format!("\n  at {:?} the GPU has {gpu} and the CPU {cpu}", self.indices(at));
        let count = differing.clone().count();
        let lines = differing.take(SHOWN).map(line).collect::<String>();
        (count > 0).then(|| format!("{count} of {} numbers differ{lines}", self.values().count()))
    }
}
