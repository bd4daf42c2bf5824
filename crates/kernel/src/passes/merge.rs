//! Merges loads, and stores, of neighbouring bytes into one access.

use cranelift_entity::EntityRef;
use lowtide_targets::chips::{Chip, Vendor};
use rustc_hash::FxHashMap;

use super::{Pass, Rewriter};
use crate::{Access, Body, Effect, Function, Op, Piece, RegionId, Space, Value};

/// The most accesses from one base that wait to be merged.
const WINDOW: usize = 128;

/// The most bytes that one instruction moves at an address of this alignment.
pub fn widest_access(chip: &Chip, space: Space, alignment: u8) -> u32 {
    match (chip.vendor, space) {
        (Vendor::Nvidia, Space::Parameter) => alignment.min(8).into(),
        (Vendor::Nvidia, _) | (_, Space::Generic) => alignment.into(),
        // LDS reads two words, or two double words, from anywhere.
        (Vendor::Amd, Space::Shared) if alignment >= 4 => (2 * u32::from(alignment)).min(16),
        (Vendor::Amd, Space::Shared) => alignment.into(),
        (Vendor::Amd, _) => 16,
    }
}

struct Group {
    /// In order of address.
    members: Vec<Value>,
    /// The first load or the last store, which the merged access takes the place of.
    leader: Value,
    access: Access,
}

struct Merger<'f> {
    function: &'f Function<'f>,
    groups: Vec<Group>,
    group_of: Vec<Option<u32>>,
}

/// Accesses that nothing between them could conflict with, by whether they store and by their base.
type Pending = FxHashMap<(bool, Space, Value), Vec<Value>>;

pub fn merge_accesses(function: &mut Function<'_>) -> bool {
    let mut merger =
        Merger { function, groups: Vec::new(), group_of: vec![None; function.body.value_count()] };
    merger.plan(Body::ENTRY);
    let has_groups = !merger.groups.is_empty();
    if has_groups {
        function.body = Rewriter::new(function).run(&mut merger);
    }
    has_groups
}

fn span(access: &Access) -> std::ops::Range<i64> {
    i64::from(access.offset)..i64::from(access.offset) + i64::from(access.bytes())
}

impl Merger<'_> {
    fn plan(&mut self, region: RegionId) {
        let body = &self.function.body;
        let mut pending = Pending::default();
        for &value in body.region(region) {
            let op = body.op(value);
            if op.opens_scope() {
                body.scope(body.scope_of(value)).regions.iter().for_each(|&inner| self.plan(inner));
            }
            match op {
                Op::Load | Op::Store if body.access(value).is_plain() => self.add(&mut pending, value),
                Op::Call if self.function.callees[body.number(value)].effect == Effect::None => {}
                Op::Call if self.function.callees[body.number(value)].effect == Effect::Reads => {
                    self.flush(&mut pending, |key, _| key.0)
                }
                _ if op.arity().is_none() => self.flush(&mut pending, |_, _| true),
                _ => {}
            }
        }
    }

    fn add(&mut self, pending: &mut Pending, value: Value) {
        let body = &self.function.body;
        let access = body.access(value);
        let own = (body.op(value) == Op::Store, access.space, body.operands(value)[0]);
        let overlaps = |&other: &Value| {
            let [first, second] = [access, body.access(other)].map(span);
            first.start < second.end && second.start < first.end
        };
        // A later load moves up past this store, and an earlier store moves down past this access.
        let is_crowded = pending.len() > WINDOW;
        if own.0 || is_crowded || pending.keys().any(|key| key.0) {
            self.flush(pending, |key, members| match key {
                _ if is_crowded => true,
                _ if !key.0 && !own.0 || key.1.memories() & own.1.memories() == 0 => false,
                (true, space, base) if (*space, *base) == (own.1, own.2) => members.iter().any(overlaps),
                _ => !(access.is_invariant || body.access(members[0]).is_invariant),
            });
        }
        let members = pending.entry(own).or_default();
        members.push(value);
        if members.len() >= WINDOW {
            self.flush(pending, |key, _| *key == own);
        }
    }

    fn flush(&mut self, pending: &mut Pending, is_due: impl Fn(&(bool, Space, Value), &[Value]) -> bool) {
        for (_, members) in
            pending.extract_if(|key, members| is_due(key, members)).filter(|entry| entry.1.len() > 1)
        {
            self.group(members);
        }
    }

    /// Cuts accesses of one base, in the order in which they run, into those that can be one.
    fn group(&mut self, in_order: Vec<Value>) {
        let body = &self.function.body;
        let mut sorted: Vec<_> = in_order.iter().copied().enumerate().collect();
        sorted.sort_by_key(|member| body.access(member.1).offset);
        // Any member's alignment says something of all the others'.
        let base = body.facts(body.operands(in_order[0])[0]).ones;
        let alignment_at = |offset: i32| {
            let from = |member: &(usize, Value)| {
                let other = body.access(member.1);
                u64::from(other.alignment) | (offset - other.offset) as u64
            };
            let zeros = sorted
                .iter()
                .map(from)
                .chain([base | offset as u64])
                .map(|bits| (bits | 16).trailing_zeros());
            1 << zeros.max().unwrap_or(0)
        };
        let mut rest = &sorted[..];
        while let Some(&(_, first)) = rest.first() {
            let mut access = *body.access(first);
            access.alignment = alignment_at(access.offset);
            let widest = widest_access(self.function.chip, access.space, access.alignment);
            let mut best = (1, access.bytes());
            let mut bytes = access.bytes();
            for (count, member) in (2..).zip(&rest[1..]) {
                let next = body.access(member.1);
                let is_alike =
                    (next.is_nontemporal, next.is_invariant) == (access.is_nontemporal, access.is_invariant);
                if !is_alike || next.offset != access.offset + bytes as i32 || bytes + next.bytes() > widest {
                    break;
                }
                bytes += next.bytes();
                best = if bytes.is_power_of_two() { (count, bytes) } else { best };
            }
            let members = rest.split_off(..best.0).unwrap_or_default();
            if members.len() > 1 {
                let is_wide = members.iter().all(|member| body.access(member.1).unit == 8);
                access.unit = if is_wide { 8 } else { best.1.min(4) as u8 };
                access.count = best.1 as u8 / access.unit;
                access.avoids =
                    members.iter().fold(u8::MAX, |all, member| all & body.access(member.1).avoids);
                let leader =
                    if body.op(first) == Op::Load { members.iter().min() } else { members.iter().max() };
                members
                    .iter()
                    .for_each(|member| self.group_of[member.1.index()] = Some(self.groups.len() as u32));
                let leader = leader.map_or(first, |leader| leader.1);
                self.groups.push(Group {
                    members: members.iter().map(|member| member.1).collect(),
                    leader,
                    access,
                });
            }
        }
    }
}

impl Pass for Merger<'_> {
    fn rewrite(&mut self, r: &mut Rewriter<'_>, value: Value) {
        let Some(group) = self.group_of[value.index()] else { return r.copy(self, value) };
        let Group { ref members, leader, access } = self.groups[group as usize];
        if value != leader {
            return;
        }
        let old = r.old;
        let bits = |access: &Access| 8 * u32::from(access.unit);
        let address = r.get(old.operands(value)[0]);
        if old.op(value) == Op::Load {
            let pieces: Vec<Piece> =
                r.b.load(address, access).into_iter().map(|word| (word, bits(&access))).collect();
            let widths =
                members.iter().flat_map(|&member| old.results(member).map(move |_| bits(old.access(member))));
            let results = r.b.repack(&pieces, widths);
            return r.set_all(members.iter().flat_map(|&member| old.results(member)), &results);
        }
        let mut pieces = Vec::new();
        for &member in members {
            let bits = bits(old.access(member));
            for element in r.operands(member).into_iter().skip(1) {
                pieces.push((r.b.narrow(element, bits), bits));
            }
        }
        let words = r.b.repack(&pieces, std::iter::repeat_n(bits(&access), access.count.into()));
        r.b.store(address, &words, access);
    }
}
