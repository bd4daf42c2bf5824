//! The blocks of a cluster, which run in turns on one thread. In most launches a cluster is one block.
//!
//! What they share is held by the block that is running, so that no access has to look for it. Between turns the
//! first block has it.

use std::mem::swap;

use lowtide_ir::Diagnostic;

use super::barrier::Barriers;
use super::block::{Block, Round};
use super::polling::MOST_PATIENCE;
use super::wave::Wave;
use crate::checks::faults::Check;
use crate::checks::target::Target;
use crate::memory::{Allocation, GlobalMemory, Memories, rank_of};

/// After this many rounds in which waves polled in vain, a cluster lets others go first.
const IDLE_ROUNDS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Ended,
    /// Only another cluster can end its wait.
    Stuck,
    /// It polls global memory, in a loop that might also end by itself.
    Polling,
}

pub struct Member<'g> {
    pub block: Block<'g>,
    pub waves: Vec<Wave>,
    pub barriers: Barriers,
}

/// A cluster that has started. It can be suspended, and go on later on any thread.
pub struct Cluster<'g> {
    /// By rank, as is the workgroup memory of each.
    pub members: Vec<Member<'g>>,
    pub workgroup: Vec<Allocation>,
}

impl Block<'_> {
    fn hand_over(&mut self, next: &mut Self) {
        swap(&mut self.mbarriers, &mut next.mbarriers);
        swap(&mut self.tensor_memory, &mut next.tensor_memory);
        swap(&mut self.cluster_barrier, &mut next.cluster_barrier);
        swap(&mut self.stored_marks, &mut next.stored_marks);
        next.has_turn = self.has_turn;
        if let Some((own, next)) = self.races.as_mut().zip(next.races.as_mut()) {
            own.hand_over(next);
        }
    }
}

impl<'g> Cluster<'g> {
    pub fn new(blocks: impl Iterator<Item = Block<'g>>, workgroup: Vec<Allocation>) -> Self {
        let member = |block| Member { block, waves: Vec::new(), barriers: Barriers::default() };
        Self { members: blocks.map(member).collect(), workgroup }
    }

    pub fn first(&mut self) -> &mut Block<'g> {
        &mut self.members[0].block
    }

    pub fn total(&self, count: impl Fn(&Block<'g>) -> u64) -> u64 {
        self.members.iter().map(|member| count(&member.block)).sum()
    }

    fn is_stopped(&self) -> bool {
        self.members.iter().any(|member| member.block.is_stopped)
    }

    /// Gives `work` one member, which then holds what they share.
    fn with_member<T>(
        &mut self,
        rank: usize,
        global: &GlobalMemory,
        work: impl FnOnce(&mut Member<'g>, Memories<'_>) -> T,
    ) -> T {
        let workgroup = self.members[0].block.grid.layout.map(|layout| (&self.workgroup[..], layout));
        let memory = Memories { global, workgroup, stack: &[] };
        let Ok([first, member]) = self.members.get_disjoint_mut([0, rank]) else {
            return work(&mut self.members[0], memory);
        };
        first.block.hand_over(&mut member.block);
        let outcome = work(member, memory);
        member.block.hand_over(&mut first.block);
        outcome
    }

    pub fn run(&mut self, global: &GlobalMemory, function: usize, arguments: &[u64]) -> Progress {
        let first = self.first();
        let kernel = &first.grid.code.program.functions[function];
        if !first.has_room_for(kernel.registers.iter().sum(), kernel.segments[0].loc, 0) {
            return Progress::Ended;
        }
        if first.grid.replay.is_some() {
            first.take_turn();
        }
        let mut idle_rounds = 0;
        loop {
            let changes = self.total(|block| block.changes);
            let mut round = Round::default();
            for rank in 0..self.members.len() {
                self.with_member(rank, global, |member, memory| {
                    member.run(memory, function, arguments, &mut round)
                });
                if self.is_stopped() {
                    return Progress::Ended;
                }
            }
            round.has_opened |= self.end_barrier_phase();
            if !(round.is_polling || round.has_opened || round.is_busy) {
                return self.end(global);
            }
            if round.is_polling && self.total(|block| block.changes) != changes {
                idle_rounds = 0;
                self.members.iter_mut().for_each(|member| member.block.patience = 2);
            } else if round.is_polling && !round.is_busy {
                idle_rounds += 1;
                for Member { block, .. } in &mut self.members {
                    block.patience = (2 * block.patience).min(MOST_PATIENCE);
                }
                match (!round.may_end && !round.has_opened, round.watches_global) {
                    (true, true) => return Progress::Stuck,
                    (true, false) => return self.end(global),
                    (false, true) if idle_rounds >= IDLE_ROUNDS => return Progress::Polling,
                    _ => {}
                }
            }
        }
    }

    /// Gives whether a phase has ended, as it does when all threads have arrived or exited.
    fn end_barrier_phase(&mut self) -> bool {
        let barrier = &self.members[0].block.cluster_barrier;
        let has_arrived = |(rank, member): (usize, &Member<'_>)| {
            let mut waves = member.waves.iter().enumerate();
            waves.all(|(number, wave)| (wave.unended() - barrier.arrived(rank, number)).is_empty())
        };
        let is_complete = barrier.has_arrivals() && self.members.iter().enumerate().all(has_arrived);
        if is_complete {
            self.first().cluster_barrier.end_phase();
        }
        is_complete
    }

    /// For when no thread can go on.
    fn end(&mut self, global: &GlobalMemory) -> Progress {
        if let Some(error) = self.deadlock(global) {
            self.first().stop(error);
        } else if self.members.len() > 1 && self.total(|block| block.has_failed.into()) == 0 {
            (0..self.members.len()).for_each(|rank| self.with_member(rank, global, report_late_visits));
        }
        Progress::Ended
    }

    /// Says who waits for what, unless all have ended.
    pub fn deadlock(&mut self, global: &GlobalMemory) -> Option<Diagnostic> {
        let describe = |Member { block, waves, .. }: &mut Member<'_>, memory: Memories<'_>| {
            waves.iter().any(|wave| wave.is_waiting(block)).then(|| block.deadlock(waves, memory))
        };
        let mut waits = (0..self.members.len()).filter_map(|rank| self.with_member(rank, global, describe));
        let first = waits.next()?;
        Some(waits.take(3).fold(first, also_waits))
    }
}

pub fn also_waits(error: Diagnostic, other: Diagnostic) -> Diagnostic {
    error.note_at(other.loc(), other.message().trim_start_matches("deadlock: "))
}

/// A block's shared memory ends with it, so each access by another block must be ordered before its exit.
fn report_late_visits(Member { block, .. }: &mut Member<'_>, memory: Memories<'_>) {
    let grid = block.grid;
    let Some(races) = &mut block.races else { return };
    for visit in races.visits_after_exit() {
        let loc = grid.code.program.loc(visit.party.site);
        block.faults.report(Check::Race.at(loc), || {
            let who = grid.thread_name(visit.party.block, visit.party.thread.into());
            let target = Target::new(grid.settings.cx, memory, visit.address);
            let owner = grid.block_name(block.index);
            debug_assert_eq!(rank_of(visit.address), block.rank);
            loc.error(format_args!("use after exit: {who} {} {}", visit.party.kind.verb(), target.element()))
                .note(format_args!(
                    "{owner} may have exited by then: no cluster barrier or wait holds it back"
                ))
        });
    }
}
