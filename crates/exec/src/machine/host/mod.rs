//! Host code: one thread, which alone can allocate global memory and launch kernels.

mod allocating;

use lowtide_ir::Loc;

use super::block::{Block, SLICE};
use super::grid::Grid;
use super::schedule::{self, report_cancellation};
use super::wave::{Pause, Wave};
use super::{Code, Outcome, Settings, Step};
use crate::checks::faults::Faults;
use crate::checks::streams::Task;
use crate::memory::{GlobalMemory, Memories};
use crate::program::launch::Launch;
use crate::program::{Lanes, LaunchRequest, Register, Request};

const ONE_THREAD: Launch = Launch { grid: [1; 3], block: [1; 3], cluster: None, shared_bytes: 0 };

struct Host<'g, 'm> {
    block: Block<'g>,
    wave: Wave,
    memory: &'m mut GlobalMemory,
    /// The host's stack is in global memory, since kernels may be given pointers to it.
    stack: Vec<u64>,
}

/// It stops soon after its first fault, or after the first launch that has any.
pub fn run(settings: Settings<'_>, code: &Code, memory: &mut GlobalMemory, function: usize) -> Outcome {
    let grid = Grid::new(settings, code, ONE_THREAD, None);
    let mut block = Block::new(&grid, 0, Default::default());
    let wave = Wave::new(&mut block, function, 0, 1, &[]);
    let mut host = Host { block, wave, memory, stack: Vec::new() };
    loop {
        let until = host.block.steps + SLICE;
        let pause = host.wave.run(&mut host.block, Memories::only_global(host.memory), until);
        grid.print(&std::mem::take(&mut host.block.printed));
        report_cancellation(settings, &mut host.block.faults);
        match pause {
            Pause::Request(request, segment, _) if host.block.faults.is_empty() => {
                host.serve(request, segment.loc)?
            }
            Pause::Yielded if host.block.faults.is_empty() => {}
            Pause::Waiting if !host.wave.has_ended() && host.block.faults.is_empty() => host.poll(),
            _ => return host.block.faults.into_result(),
        }
    }
}

impl Host<'_, '_> {
    /// Every launch has ended, so nothing can change what the host waits for.
    fn poll(&mut self) {
        let mut may_end = false;
        self.wave.polls(&mut |_, is_stuck, _| may_end |= !is_stuck);
        if !may_end {
            let error =
                self.block.deadlock(std::slice::from_ref(&self.wave), Memories::only_global(self.memory));
            self.block.stop(error);
        }
        self.wave.wake();
    }

    fn step<T>(&mut self, work: impl FnOnce(&mut Step<'_, '_>) -> T) -> T {
        self.wave.step(&mut self.block, Memories::only_global(self.memory), Lanes(1), work)
    }

    fn get(&mut self, register: Register, loc: Loc) -> u64 {
        self.step(|step| {
            step.require_defined(register, loc, "in a call of the runtime");
            step.get(register, 0)
        })
    }

    fn set(&mut self, register: Register, value: u64) {
        self.step(|step| step.fill(register, |_, _| value));
    }

    fn serve(&mut self, request: &Request, loc: Loc) -> Outcome {
        match *request {
            Request::Allocate { bytes, pool, result } => {
                let bytes = self.get(bytes, loc);
                let address = self.allocate(bytes, pool, loc).map_err(|error| vec![error])?;
                self.set(result, address);
            }
            Request::Free { address, stream } => {
                let address = self.get(address, loc);
                let stream = stream.map(|stream| self.get(stream, loc));
                self.free(address, stream, loc);
            }
            Request::Register { address, bytes, is_wanted } => {
                let [address, bytes] = [address, bytes].map(|register| self.get(register, loc));
                self.register(address, bytes, is_wanted, loc);
            }
            Request::MarkStack { result } => self.set(result, self.stack.len() as u64),
            Request::UnwindStack { mark } => {
                let depth = self.stack.len().min(self.get(mark, loc) as usize);
                self.stack.split_off(depth).into_iter().for_each(|address| self.release(address, None, loc));
            }
            Request::Launch(ref request) => self.launch(request, loc)?,
        }
        Ok(())
    }

    fn launch(&mut self, request: &LaunchRequest, loc: Loc) -> Outcome {
        let mut sizes = |registers: [Register; 3]| registers.map(|register| self.get(register, loc));
        let grid = sizes(request.grid);
        let block = sizes(request.block);
        let cluster = request.cluster.map(sizes);
        let launch = Launch { grid, block, cluster, shared_bytes: self.get(request.shared_bytes, loc) };
        let arguments: Vec<_> = request.arguments.iter().map(|&argument| self.get(argument, loc)).collect();
        let given = request.stream.map(|stream| self.get(stream, loc));
        let Grid { settings, code, .. } = *self.block.grid;
        std::mem::replace(&mut self.block.faults, Faults::skipping(settings.skipped)).into_result()?;
        let kernel = &code.program.kernels[request.kernel];
        let mut run = || schedule::launch(settings, code, self.memory, kernel, &launch, &arguments, loc);
        let Some(streams) = &mut self.block.streams else { return run().map(drop) };

        let stream = given.unwrap_or_else(|| streams.implicit_stream());
        streams.begin(Task::Launch, stream, loc);
        let races = run()?.map(|history| streams.launched(history.shadow));
        streams.end();
        if given.is_none() {
            streams.wait_for(stream);
            streams.destroy(stream);
        }
        for (site, kind, earlier) in races.into_iter().flatten() {
            self.step(|step| {
                step.report_unwaited(
                    step.loc(site),
                    Some(Task::Launch.name()),
                    kind.verb(),
                    Some(loc),
                    earlier,
                );
            });
        }
        Ok(())
    }
}
