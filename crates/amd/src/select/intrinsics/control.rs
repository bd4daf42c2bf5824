//! The intrinsics for waits, barriers, scheduling and traps.

use lowtide_kernel::Effect;

use super::{Intrinsic, Request, Select, Site, Spread};
use crate::isa::{Family, Opcode, *};
use crate::machine::{Bank, Inst, Operand};
use crate::select::Selector;
use crate::select::operands::{Words, sources};

/// Those whose one operand is their instruction's immediate.
const IMMEDIATES: [(&str, Opcode); 9] = [
    ("s.waitcnt", S_WAITCNT),
    ("s.wait.dscnt", S_WAIT_DSCNT),
    ("s.wait.loadcnt", S_WAIT_LOADCNT),
    ("s.wait.storecnt", S_WAIT_STORECNT),
    ("s.wait.kmcnt", S_WAIT_KMCNT),
    ("s.setprio", S_SETPRIO),
    ("s.sleep", S_SLEEP),
    ("s.nop", S_NOP),
    ("s.sethalt", S_SETHALT),
];

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let with = |count, op, select| {
        request
            .has(count, 0)
            .then(|| Intrinsic::new(Effect::Writes, Spread::Same, op, select).ending_in(count, request))
    };
    let staying = |found: Option<Intrinsic>| found.map(|found| Intrinsic { effect: Effect::Stays, ..found });
    if let Some(&(_, op)) = IMMEDIATES.iter().find(|row| row.0 == name) {
        return with(1, op, |s, site| {
            s.emit(Inst::immediate(site.op, site.immediate(s, 0) as u32 & 0xFFFF));
            Words::new()
        });
    }
    match name {
        "s.barrier" => with(0, COPY, |s, _| {
            s.whole_barrier();
            Words::new()
        }),
        "s.barrier.signal" => with(1, S_BARRIER_SIGNAL, |s, site| {
            s.barrier(site.op, Some(Operand::constant(site.immediate(s, 0) as u32)));
            Words::new()
        }),
        "s.barrier.wait" => with(1, S_BARRIER_WAIT, |s, site| {
            s.barrier(site.op, Some(Operand::Literal(site.immediate(s, 0) as u32 & 0xFFFF)));
            Words::new()
        }),
        "wave.barrier" => with(0, WAIT, |s, _| {
            s.wait(crate::waits::Kinds::empty());
            Words::new()
        }),
        // A barrier that lets some kinds of instruction cross is as well served if none does.
        "sched.barrier" => staying(with(1, COPY, |s, _| {
            s.emit(Inst::new(SCHEDULE_BARRIER, &[]));
            Words::new()
        })),
        "sched.group.barrier" => staying(with(3, COPY, |s, site| {
            s.emit(Inst::new(
                SCHEDULE_GROUP,
                &[0, 1].map(|position| Operand::Literal(site.immediate(s, position) as u32)),
            ));
            Words::new()
        })),
        "iglp.opt" => staying(with(1, COPY, |_, _| Words::new())),
        "s.setreg" => {
            let select: Select = |s, site| {
                let value = s.tuple(&[site.word(s, 1)], Bank::Scalar);
                s.emit(Inst::new(
                    S_SETREG_B32,
                    &[Operand::Literal(site.immediate(s, 0) as u32 & 0xFFFF), value],
                ));
                Words::new()
            };
            with(2, S_SETREG_B32, select).map(|found| Intrinsic { immediates: 1, ..found })
        }
        _ => None,
    }
}

/// RDNA 3 ignores a trap while the wave is privileged, so the wave then raises the queue's abort itself.
pub fn trap(s: &mut Selector<'_>, _: &Site<'_>) -> Words {
    const ABORT: u32 = 2;
    const GET_DOORBELL: u32 = 128;
    const INTERRUPT: u32 = 1;
    const WAVE_ABORT: u32 = 1 << 10;
    s.emit(Inst::immediate(S_TRAP, ABORT));
    if s.family == Family::Rdna3 {
        let answer = s.new_register(Bank::Scalar, 1);
        s.emit(Inst::new(S_SENDMSG_RTN_B32, &[answer, Operand::Literal(GET_DOORBELL)]));
        let doorbell =
            s.salu(S_AND_B32, sources![&crate::select::operands::words_of(answer), WAVE_ABORT - 1]);
        s.salu(S_OR_B32, sources![&doorbell, WAVE_ABORT]);
        s.last().operands_mut()[0] = Operand::register(M0, 1);
        s.glue();
        s.emit(Inst::immediate(S_SENDMSG, INTERRUPT));
        s.emit(Inst::immediate(S_SETHALT, 5));
    }
    Words::new()
}
