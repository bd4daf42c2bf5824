//! The intrinsics that tell a thread of its launch.

use lowtide_ir::number::Interval;
use lowtide_kernel::{Effect, Ty};

use super::{Input, Intrinsic, Query, Request, Select, Spread};
use crate::isa::{Family, *};
use crate::select::operands::{Word, sources};

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let target = request.target;
    let kernel = request.kernel;
    let given = |spread, input, range| Intrinsic {
        input: Some(input),
        range,
        ..Intrinsic::new(Effect::None, spread, COPY, |s, site| {
            s.input(s.intrinsics[s.body.number(site.value)].input.unwrap_or(Input::Arguments))
        })
    };
    let threads = |axis: usize| {
        i64::from(target.block_size(kernel).map_or(target.most_threads(kernel), |sizes| sizes[axis]))
    };
    let asked = |query, axis, most| Intrinsic {
        query: Some((query, axis)),
        range: Some(Interval::new(1, most)),
        ..Intrinsic::new(Effect::None, Spread::Same, COPY, |_, _| unreachable!("it has been expanded"))
    };
    let words = u32::MAX.into();
    let (stem, axis) = name
        .rsplit_once('.')
        .map_or((name, None), |(stem, axis)| (stem, ["x", "y", "z"].iter().position(|&own| own == axis)));
    let found = match (name, stem, axis) {
        (_, "workitem.id", Some(axis)) => {
            given(Spread::EachLane, Input::ThreadId(axis as u32), Some(Interval::new(0, threads(axis) - 1)))
        }
        (_, "workgroup.id", Some(axis)) => given(Spread::Same, Input::BlockId(axis), None),
        ("dispatch.ptr", ..) => given(Spread::Same, Input::Dispatch, None),
        ("implicitarg.ptr", ..) => given(Spread::Same, Input::Hidden, None),
        ("kernarg.segment.ptr", ..) => given(Spread::Same, Input::Arguments, None),
        ("__ockl_get_local_size", ..) => asked(Query::BlockSize, None, target.most_threads(kernel).into()),
        ("__ockl_get_num_groups", ..) => asked(Query::BlockCount, None, words),
        ("__ockl_get_global_size", ..) => asked(Query::GridSize, None, words),
        ("wavefrontsize", ..) => {
            let size = target.chip.wave_size.into();
            let select: Select = |s, _| [Word::Constant(s.target.chip.wave_size)][..].into();
            Intrinsic {
                range: Some(Interval::new(size, size)),
                ..Intrinsic::new(Effect::None, Spread::Same, COPY, select)
            }
        }
        ("wave.id", ..) if target.family == Family::Rdna4 => {
            Intrinsic::new(Effect::None, Spread::Same, S_BFE_U32, |s, _| {
                let word = s.special(TTMP + 8, 1);
                s.salu(S_BFE_U32, sources![&word, 5 << 16 | 25])
            })
        }
        _ => return None,
    };
    let operands = usize::from(found.query.is_some());
    let is_address = matches!(found.input, Some(Input::Dispatch | Input::Hidden | Input::Arguments));
    let fits = found.query.is_some()
        || request.callee.result_words[..] == [if is_address { Ty::B64 } else { Ty::B32 }];
    Some(found)
        .filter(|_| request.has(operands, 1) && fits && request.operands.iter().all(|&ty| ty == Ty::B32))
}
