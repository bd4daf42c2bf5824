//! Loops that the executor unrolls, against the same loops with a bound that it cannot know.

use lowtide::{Argument, Buffer};

use crate::launch;

/// Gives what each of 64 threads makes of `%r`, or the reports. `%n` is `bound`, and `%in` has 64 by 8 numbers.
fn outcome(chip: &str, body: &str, bound: i32, is_constant: bool) -> Result<Vec<i32>, String> {
    let bound_text = match is_constant {
        true => format!("%n = arith.constant {bound} : i32"),
        false => "%n = memref.load %out[%thread] : memref<?xi32>".into(),
    };
    let body = format!(
        "%zero = arith.constant 0 : i32
         %one = arith.constant 1 : i32
         {bound_text}
         {body}
         memref.store %r, %out[%thread] : memref<?xi32>"
    );
    let mut out = vec![bound; 64];
    let mut input: Vec<i32> = (0..512).map(|at| at * at % 101).collect();
    let mut arguments = [Argument::from(&mut out[..]), Buffer::new(&mut input).shape(&[64, 8]).into()];
    let signature = "(%out: memref<?xi32>, %in: memref<64x8xi32>)";
    launch(chip, (signature, &body), [1, 64], &mut arguments).map_err(|error| error.to_string())?;
    Ok(out)
}

#[track_caller]
fn agreed(body: &str, bound: i32) -> Result<Vec<i32>, String> {
    let expected = outcome("sm_90", body, bound, false);
    assert_eq!(outcome("sm_90", body, bound, true), expected, "up to {bound}");
    assert_eq!(outcome("gfx942", body, bound, true), outcome("gfx942", body, bound, false), "up to {bound}");
    expected
}

#[test]
fn carried_values_may_swap_and_come_from_outside() {
    let body = "%start = vector.from_elements %t, %one : vector<2xi32>
        %s:3 = scf.for %i = %zero to %n step %one iter_args(%x = %zero, %y = %t, %sum = %zero) -> (i32, i32, i32) : i32 {
          %v = vector.insert %y, %start[1] : i32 into vector<2xi32>
          %both = vector.reduction <add>, %v : vector<2xi32> into i32
          %term = arith.muli %both, %i : i32
          %more = arith.addi %sum, %term : i32
          scf.yield %y, %x, %more : i32, i32, i32
        }
        %r = arith.addi %s#0, %s#2 : i32";
    for bound in [-1, 0, 1, 2, 7, 1000] {
        let sum =
            |t: i32| (0..bound).map(|i| i * (t + t * (1 - i % 2))).sum::<i32>() + t * (bound.max(0) % 2);
        assert_eq!(agreed(body, bound), Ok((0..64).map(sum).collect()));
    }
}

/// Thread `t` sums the first `%n` numbers of row `t + shift`, `t % 4` times over.
fn nested(shift: i32) -> String {
    format!(
        "%c4 = arith.constant 4 : index
        %shift = arith.constant {shift} : index
        %rounds = arith.remui %thread, %c4 : index
        %row = arith.addi %thread, %shift : index
        %r = scf.for %round = %c0 to %rounds step %c1 iter_args(%before = %zero) -> i32 {{
          %after = scf.for %i = %zero to %n step %one iter_args(%sum = %before) -> i32 : i32 {{
            %column = arith.index_cast %i : i32 to index
            %x = memref.load %in[%row, %column] : memref<64x8xi32>
            %more = arith.addi %sum, %x : i32
            scf.yield %more : i32
          }}
          scf.yield %after : i32
        }}"
    )
}

#[test]
fn lanes_may_leave_the_outer_loop_at_different_times() {
    let sum = |t: i32| t % 4 * (8 * t..8 * t + 8).map(|at| at * at % 101).sum::<i32>();
    assert_eq!(agreed(&nested(0), 8), Ok((0..64).map(sum).collect()));
}

#[test]
fn each_stray_access_is_counted_though_its_test_leaves_the_loops() {
    let past_the_row = agreed(&nested(0), 9).unwrap_err();
    assert!(past_the_row.contains("dimension 1 has size 8") && past_the_row.contains("one of 96 times"));
    let past_the_rows = agreed(&nested(1), 8).unwrap_err();
    assert!(past_the_rows.contains("dimension 0 has size 64") && past_the_rows.contains("one of 24 times"));
    // Only thread 0 is before the first row, and it makes no round.
    assert!(agreed(&nested(-1), 8).is_ok());
}

#[test]
fn a_counter_that_overflows_is_a_fault_at_its_branch() {
    for (ty, start) in [("i8", i8::MAX.into()), ("i32", i32::MAX.into()), ("i64", i64::MAX)] {
        let outcome = |promise: &str| {
            let body = format!(
                r#"%start = llvm.mlir.constant({} : {ty}) : {ty}
                %step = llvm.mlir.constant(4 : {ty}) : {ty}
                %limit = llvm.mlir.constant(0 : {ty}) : {ty}
                llvm.br ^header(%start : {ty})
                ^header(%i: {ty}):
                %more = llvm.icmp "sgt" %i, %limit : {ty}
                llvm.cond_br %more, ^body, ^end
                ^body:
                %next = llvm.add %i, %step {promise} : {ty}
                llvm.br ^header(%next : {ty})
                ^end:"#,
                start - 7
            );
            launch("sm_90", ("()", &body), [1, 1], &mut [])
        };
        assert!(outcome("").is_ok());
        let report = outcome("overflow<nsw>").unwrap_err().to_string();
        assert!(report.contains("this overflows") && report.contains("to choose a branch"), "{report}");
    }
}
