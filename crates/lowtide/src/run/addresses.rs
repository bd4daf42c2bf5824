//! The addresses by which the caller knows its buffers: those that overlap share memory, and others may point to them.

use std::ops::Range;

use lowtide_ir::number::little_endian;

use super::staging::Staged;

/// Buffers that share memory keep their place within so many bytes, so that a wide access is as aligned as it was.
const KEPT_ALIGNMENT: u64 = 16;
pub const ADDRESS_BYTES: usize = 8;

/// A byte of a staged buffer.
#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: usize,
    pub offset: usize,
}

/// A run of the caller's addresses that is one allocation.
struct Span {
    addresses: Range<u64>,
    start: Place,
    /// The caller has said that integers may point into it.
    is_reachable: bool,
}

/// The number and the caller's address of each buffer in a span.
type Members = Vec<(usize, u64)>;

/// Its spans are apart, and in order.
#[derive(Default)]
pub struct AddressMap(Vec<Span>);

impl AddressMap {
    /// Moves each set of buffers that overlap into the first of them. Those from `reachable` on are no arguments.
    pub fn merge(buffers: &mut [Staged], reachable: usize) -> Self {
        let verbatim = |(number, buffer): (usize, &Staged)| {
            Some((buffer.caller_range.clone().filter(|_| buffer.is_verbatim)?, number))
        };
        let mut ranges: Vec<_> = buffers.iter().enumerate().filter_map(verbatim).collect();
        ranges.retain(|(range, _)| !range.is_empty());
        ranges.sort_by_key(|(range, _)| range.start);
        let mut groups: Vec<(Range<u64>, Members)> = Vec::new();
        for (range, number) in ranges {
            match groups.last_mut().filter(|(whole, _)| range.start < whole.end) {
                Some((whole, members)) => {
                    whole.end = whole.end.max(range.end);
                    members.push((number, range.start));
                }
                None => groups.push((range.clone(), vec![(number, range.start)])),
            }
        }
        let span = |(addresses, mut members): (Range<u64>, Members)| {
            members.sort_unstable();
            let home = members[0].0;
            let is_ragged = members.iter().any(|member| member.1 != addresses.start);
            let padding = if is_ragged { addresses.start % KEPT_ALIGNMENT } else { 0 };
            if members.len() > 1 {
                let mut bytes = vec![0; (addresses.end - addresses.start + padding) as usize];
                for &(number, start) in &members {
                    let offset = (start - addresses.start + padding) as usize;
                    let own = buffers[number].move_to(Place { buffer: home, offset });
                    bytes[offset..][..own.len()].copy_from_slice(&own);
                }
                buffers[home].bytes = bytes;
            }
            let is_reachable = members.iter().any(|member| member.0 >= reachable);
            Span { addresses, start: Place { buffer: home, offset: padding as usize }, is_reachable }
        };
        Self(groups.into_iter().map(span).collect())
    }

    /// A pointer may be to the end of a buffer. An integer is taken for an address only of a reachable one.
    pub fn locate(&self, address: u64, is_pointer: bool) -> Option<Place> {
        let span = self.0[..self.0.partition_point(|span| span.addresses.start <= address)].last()?;
        let offset = span.start.offset + (address - span.addresses.start) as usize;
        (address <= span.addresses.end && (is_pointer || span.is_reachable))
            .then_some(Place { offset, ..span.start })
    }

    /// The caller's address for one of the run, where `bases` has that of each buffer.
    pub fn caller_address(&self, bases: &[u64]) -> impl Fn(u64) -> Option<u64> {
        let start = |span: &Span| bases[span.start.buffer] + span.start.offset as u64;
        let mut spans: Vec<_> = self.0.iter().map(|span| (start(span), span.addresses.clone())).collect();
        spans.sort_by_key(|span| span.0);
        move |address| {
            let (start, addresses) = spans[..spans.partition_point(|span| span.0 <= address)].last()?;
            addresses.start.checked_add(address - start).filter(|&own| own <= addresses.end)
        }
    }

    /// Where the buffers hold the address of a reachable one, and what each such address is of.
    pub fn held_in(&self, buffers: &[Staged]) -> Vec<(Place, Place)> {
        if !self.0.iter().any(|span| span.is_reachable) {
            return Vec::new();
        }
        let mut held = Vec::new();
        for Staged { home, length, .. } in buffers.iter().filter(|buffer| buffer.may_hold_addresses) {
            let words = buffers[home.buffer].bytes[home.offset..][..*length].chunks_exact(ADDRESS_BYTES);
            for (word, offset) in words.zip((home.offset..).step_by(ADDRESS_BYTES)) {
                held.extend(
                    self.locate(little_endian(word), false).map(|to| (Place { offset, ..*home }, to)),
                );
            }
        }
        held.sort_by_key(|(at, _)| (at.buffer, at.offset));
        held.dedup_by_key(|(at, _)| (at.buffer, at.offset));
        held
    }
}
