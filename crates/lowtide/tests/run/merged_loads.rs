//! Loads that are a constant apart, which a run without checks makes together.

use lowtide::{Argument, Launch, RunOptions, Source};

const LENGTH: i64 = 200;

/// Thread `t` reads element `stride * t + offset` for each offset, as a digit of its result. A `None` among the offsets
/// adds 1 to element `stride * t` instead. Element `n` starts as `n % 97 + 1`.
fn digits(chip: &str, threads: u32, stride: i64, offsets: &[Option<i64>]) -> Vec<i64> {
    let step = |(n, offset): (usize, &Option<i64>)| {
        let next = n + 1;
        let load = format!(
            "%by{n} = llvm.mlir.constant({} : i64) : i64
             %index{n} = llvm.add %first, %by{n} : i64
             %at{n} = llvm.getelementptr %in[%index{n}] : (!llvm.ptr, i64) -> !llvm.ptr, i32
             %x{n} = llvm.load %at{n} : !llvm.ptr -> i32",
            offset.unwrap_or(0)
        );
        match offset {
            Some(_) => format!(
                "{load}
                 %digit{n} = llvm.zext %x{n} : i32 to i64
                 %moved{n} = llvm.mul %r{n}, %hundred : i64
                 %r{next} = llvm.add %moved{n}, %digit{n} : i64\n"
            ),
            None => format!(
                "{load}
                 %more{n} = llvm.add %x{n}, %one : i32
                 llvm.store %more{n}, %at{n} : i32, !llvm.ptr
                 %r{next} = llvm.add %r{n}, %r0 : i64\n"
            ),
        }
    };
    let text = format!(
        "gpu.module @m {{ gpu.func @k(%out: memref<?xi64>, %in: !llvm.ptr) kernel {{
           %thread = gpu.thread_id x
           %t = arith.index_cast %thread : index to i64
           %stride = llvm.mlir.constant({stride} : i64) : i64
           %first = llvm.mul %t, %stride : i64
           %one = llvm.mlir.constant(1 : i32) : i32
           %hundred = llvm.mlir.constant(100 : i64) : i64
           %r0 = llvm.mlir.constant(0 : i64) : i64
           {}
           memref.store %r{}, %out[%thread] : memref<?xi64>
           gpu.return
         }} }}",
        offsets.iter().enumerate().map(step).collect::<String>(),
        offsets.len()
    );
    let mut out = vec![0i64; threads as usize];
    let mut input: Vec<_> = (0..LENGTH as i32).map(|n| n % 97 + 1).collect();
    lowtide::run(
        &Source::new("k.mlir", text),
        &Launch::new("k").block([threads, 1, 1]),
        &mut [Argument::from(&mut out[..]), Argument::from(&mut input[..])],
        &RunOptions::new().target(chip.parse().unwrap()).checks(false),
    )
    .unwrap_or_else(|error| panic!("{error}"));
    out
}

#[test]
fn each_gets_its_own_element_or_zero_outside_the_buffer() {
    let element = |n: i64| if (0..LENGTH).contains(&n) { n % 97 + 1 } else { 0 };
    for (chip, threads) in [("sm_90", 64), ("sm_90", 40), ("gfx942", 64)] {
        for (stride, offsets) in [0, 1, 3].into_iter().flat_map(|stride| {
            [[0, 1, 2, 9], [5, 5, -2, 7], [0, 150, 1, 199], [-1, 0, 1 << 30, 2]]
                .map(|offsets| (stride, offsets))
        }) {
            let of_thread =
                |t: i64| offsets.iter().fold(0, |all, offset| 100 * all + element(stride * t + offset));
            let expected: Vec<_> = (0..threads.into()).map(of_thread).collect();
            assert_eq!(
                digits(chip, threads, stride, &offsets.map(Some)),
                expected,
                "{chip} {stride} {offsets:?}"
            );
        }
    }
}

#[test]
fn none_moves_above_a_store() {
    let expected: Vec<_> = (1..=64).map(|first| 100 * first + first + 1).collect();
    assert_eq!(digits("sm_90", 64, 1, &[Some(0), None, Some(0)]), expected);
}
