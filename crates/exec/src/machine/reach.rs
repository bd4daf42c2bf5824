//! Who may touch which memory, and when: the host's and the device's, constants, and what a stream still uses.

use std::ops::Range;

use lowtide_ir::Loc;

use super::Step;
use super::access::Group;
use crate::checks::faults::Check;
use crate::checks::shadow::Kind;
use crate::checks::streams::{Task, Unwaited};
use crate::memory::{Home, Region, Registration};
use crate::program::{Access, Site};

impl<'s> Step<'s, '_> {
    /// Whether an access here could be one that is not allowed.
    #[inline(always)]
    pub(super) fn has_limits(&self, region: &Region<'_>, writes: bool) -> bool {
        let allocation = region.allocation;
        self.block.is_checked
            && (self.block.streams.is_some()
                || allocation.home == Home::Host
                || (writes && allocation.is_constant))
    }

    #[inline(always)]
    pub(super) fn check_reach(&mut self, access: &Access, group: &Group<'s>, writes: bool) {
        if self.has_limits(&group.region, writes) {
            self.check_lanes(access, group, access.kind(writes));
        }
    }

    #[inline(never)]
    fn check_lanes(&mut self, access: &Access, group: &Group<'s>, kind: Kind) {
        let allocation = group.region.allocation;
        let is_forbidden = kind.writes() && allocation.is_constant;
        if !self.block.grid.is_host
            && !is_forbidden
            && allocation.first_unregistered(group.extent.clone()).is_none()
        {
            return;
        }
        for lane in group.lanes {
            let address = self.get(access.address, lane);
            self.check_bytes(group.region, lane, address..address + access.size, access.site, kind);
            if let Some(streams) = self.block.streams.as_mut().filter(|_| access.decides) {
                streams.observe(address);
            }
        }
    }

    pub(super) fn check_bytes(
        &mut self,
        region: Region<'_>,
        lane: usize,
        range: Range<u64>,
        site: Site,
        kind: Kind,
    ) {
        let allocation = region.allocation;
        let loc = self.loc(site);
        let verb = kind.verb();
        let task = self.block.streams.as_ref().and_then(|streams| streams.task());
        if kind.writes() && allocation.is_constant {
            self.report_at(Check::Constant.at(loc), lane, range.start, |who, target| {
                let who = task.map_or(who, |task| task.name());
                loc.error(format_args!("write to a constant: {who} {verb} {}", target.element()))
            });
        }
        let Some(streams) = &mut self.block.streams else {
            return self.check_registered(region, lane, range, loc, verb);
        };
        if allocation.home == Home::Device && task.is_none() {
            return self.report_at(Check::Host.at(loc), lane, range.start, |_, target| {
                loc.error(format_args!("device memory: the host {verb} {}", target.element()))
                    .note("copy it with gpu.memcpy, or allocate it with gpu.alloc host_shared")
            });
        }
        if let Some(unwaited) = streams.access(range, site, kind) {
            self.report_unwaited(loc, task.map(Task::name), verb, None, unwaited);
        }
    }

    fn check_registered(&mut self, region: Region<'_>, lane: usize, range: Range<u64>, loc: Loc, verb: &str) {
        let allocation = region.allocation;
        let Some(offset) = allocation.first_unregistered(range.start - region.base..range.end - region.base)
        else {
            return;
        };
        self.report_at(Check::Host.at(loc), lane, region.base + offset, |who, target| {
            let element = target.element();
            let error =
                loc.error(format_args!("host memory: {who} {verb} {element}, which is not registered"));
            match allocation.registrations.get(&offset) {
                Some(&Registration::EndedAt(ended_at)) => error.note_at(ended_at, "it was unregistered here"),
                _ => error.note("register it with gpu.host_register, or copy it to memory from gpu.alloc"),
            }
        });
    }

    /// `worker` makes the later access for a stream, unless that is the host's own.
    #[cold]
    pub(super) fn report_unwaited(
        &mut self,
        loc: Loc,
        worker: Option<&str>,
        verb: &str,
        launched_at: Option<Loc>,
        earlier: Unwaited,
    ) {
        let there = self.loc(earlier.site);
        self.report_at(Check::Race.between(loc, there), 0, earlier.address, |host, target| {
            let other = earlier.task.name();
            let other_verb = earlier.kind.verb();
            let note = match worker {
                None => format!(
                    "{other} {other_verb} it here, and no gpu.wait for its stream lies between the two"
                ),
                Some(_) => format!(
                    "{other} on another stream {other_verb} it here, and no gpu.wait or token orders the two"
                ),
            };
            let who = worker.unwrap_or(host);
            let mut error =
                loc.error(format_args!("data race: {who} {verb} {}", target.element())).note_at(there, note);
            if earlier.task == Task::Launch {
                error = error.note_at(earlier.issued_at, "the earlier kernel is launched here");
            }
            launched_at
                .into_iter()
                .fold(error, |error, at| error.note_at(at, "the later kernel is launched here"))
        });
    }
}
