//! Which registers of a bank are taken during a span, in logarithmic time.

#[derive(Clone, Copy, Default)]
pub struct Set([u128; 2]);

impl Set {
    pub fn of(register: u32) -> Self {
        let mut halves = [0; 2];
        halves[register as usize / 128] = 1 << (register % 128);
        Self(halves)
    }

    pub fn has(self, register: u32) -> bool {
        self.0[register as usize / 128] >> (register % 128) & 1 != 0
    }

    /// With each number less by `count`, which is below 128.
    pub fn lowered(self, count: u32) -> Self {
        let [low, high] = self.0;
        Self([low >> count | high << 1 << (127 - count), high >> count])
    }

    pub fn first_free(self, alignment: u8) -> Option<u32> {
        let aligned = [u128::MAX, u128::MAX / 3, u128::MAX / 15][alignment.ilog2() as usize];
        let free = self.0.map(|half| !half & aligned);
        (0..2).find(|&half| free[half] != 0).map(|half| 128 * half as u32 + free[half].trailing_zeros())
    }
}

impl std::ops::BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

/// A segment tree over positions. Each node has what is taken throughout its range, and what is anywhere in it.
pub struct Occupancy {
    throughout: Vec<Set>,
    somewhere: Vec<Set>,
}

impl Occupancy {
    pub fn new(length: u32) -> Self {
        let nodes = vec![Set::default(); 2 * length.next_power_of_two() as usize];
        Self { throughout: nodes.clone(), somewhere: nodes }
    }

    /// Visits the nodes that make up a range, with `true`, and those above its start.
    ///
    /// Two ranges meet only if one holds the other's start, so the nodes above the end are not needed.
    #[inline]
    fn visit(leaves: usize, start: u32, end: u32, mut visit: impl FnMut(usize, bool)) {
        let mut low = leaves + start as usize;
        let mut high = leaves + end as usize;
        let mut above = low;
        while low < high {
            if low & 1 == 1 {
                visit(low, true);
            }
            if high & 1 == 1 {
                visit(high - 1, true);
            }
            (low, high) = (low.div_ceil(2), high / 2);
        }
        while above > 0 {
            visit(above, false);
            above /= 2;
        }
    }

    pub fn during(&self, start: u32, end: u32) -> Set {
        let mut taken = Set::default();
        Self::visit(self.somewhere.len() / 2, start, end, |node, is_inside| {
            taken = taken | if is_inside { self.somewhere[node] } else { self.throughout[node] };
        });
        taken
    }

    pub fn take(&mut self, start: u32, end: u32, register: u32) {
        let set = Set::of(register);
        Self::visit(self.somewhere.len() / 2, start, end, |node, is_inside| {
            let taken = if is_inside { &mut self.throughout[node] } else { &mut self.somewhere[node] };
            *taken = *taken | set;
        });
    }
}
