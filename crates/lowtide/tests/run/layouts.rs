//! What kernels print about memory and wide numbers, which must be the same by every route.

use crate::routes::ROUTES;

/// The body may use `%zero`, an index that no folder knows, and `%one`.
#[track_caller]
fn assert_prints(body: &str, wanted: &str) {
    let body = format!("%zero = gpu.thread_id y\n %one = gpu.block_dim y\n {body}");
    for route in ROUTES {
        let printed = route
            .run(64, &body, 1, &mut [10, 11, 12, 13])
            .unwrap_or_else(|error| panic!("{route:?}: {error}"));
        assert_eq!(printed.trim_end(), wanted, "{route:?}: {body}");
    }
}

#[test]
fn every_access_agrees_on_where_a_narrow_element_lies() {
    let spaces = ["", ", #gpu.address_space<workgroup>", ", #gpu.address_space<private>"];
    for (element, space) in ["i1", "i4", "i24"].into_iter().zip(spaces) {
        let memref = format!("memref<4x{element}{space}>");
        let row = format!("vector<4x{element}>");
        let masked = format!("{memref}, vector<4xi1>, {row}");
        let body = format!(
            "%buffer = memref.alloca() : {memref}
             %copy = memref.alloca() : {memref}
             %all = arith.constant dense<true> : vector<4xi1>
             %back = arith.constant dense<[3, 2, 1, 0]> : vector<4xi8>
             %first = arith.constant dense<[0, 0, 1, 1]> : {row}
             %set = arith.constant 1 : {element}
             vector.store %first, %buffer[%zero] : {memref}, {row}
             memref.store %set, %buffer[%zero] : {memref}
             memref.copy %buffer, %copy : {memref} to {memref}
             %scalar = memref.load %copy[%one] : {memref}
             %whole = vector.maskedload %copy[%zero], %all, %first : {masked} into {row}
             %moved = vector.transfer_read %copy[%one], %set : {memref}, {row}
             %turned = vector.gather %copy[%zero][%back], %all, %first : {memref}, vector<4xi8>, vector<4xi1>, {row} into {row}
             vector.print %scalar : {element}
             vector.print %whole : {row}
             vector.print %moved : {row}
             vector.print %turned : {row}"
        );
        assert_prints(&body, "0\n( 1, 0, 1, 1 )\n( 0, 1, 1, 1 )\n( 1, 1, 0, 1 )");
    }
}

#[test]
fn an_index_keeps_its_high_bits() {
    let far = "memref<?xi128, strided<[1], offset: ?>>";
    let stride = "memref<?xi128, strided<[?], offset: ?>>";
    let body = format!(
        "%huge = arith.constant 0x100000000 : index
         %start = arith.subi %zero, %huge : index
         %at = arith.addi %one, %huge : index
         %end = arith.addi %at, %one : index
         %far = memref.reinterpret_cast %data to offset: [%start], sizes: [%end], strides: [1] : memref<4xi128> to {far}
         %two = memref.subview %far[%one] [%end] [%huge] : {far} to {stride}
         %padding = arith.constant 7 : i128
         %scalar = memref.load %two[%one] : {stride}
         %last = vector.transfer_read %far[%at], %padding : {far}, vector<2xi128>
         %mask = vector.create_mask %at : vector<2xi1>
         %offsets = arith.constant dense<[0x100000001, 0x100000000]> : vector<2xi64>
         %picked = vector.gather %far[%zero][%offsets], %mask, %last : {far}, vector<2xi64>, vector<2xi1>, vector<2xi128> into vector<2xi128>
         %both = vector.shuffle %last, %picked [0, 1, 2, 3] : vector<2xi128>, vector<2xi128>
         %shown = arith.trunci %both : vector<4xi128> to vector<4xi8>
         vector.print %shown : vector<4xi8>
         %byte = arith.trunci %scalar : i128 to i8
         scf.index_switch %at
         case 1 {{ scf.yield }}
         case 0x100000001 {{ vector.print %byte : i8
           scf.yield }}
         default {{ scf.yield }}
         %digits:2 = affine.delinearize_index %at into (3) : index, index
         gpu.printf \"%lld %lld\", %digits#0, %digits#1 : index, index"
    );
    assert_prints(&body, "( 11, 7, 11, 10 )\n11\n1431655765 2");
}

#[test]
fn printf_promotes_as_c_does() {
    let values = [
        ("1", "i1"),
        ("-3", "i4"),
        ("-128", "i8"),
        ("1.5", "f16"),
        ("-300", "i16"),
        ("-2.5", "bf16"),
        ("-4294967297", "i40"),
        ("0.25", "f8E4M3FN"),
        ("-1", "i32"),
        ("0.5", "f32"),
    ];
    let names: Vec<_> = (0..values.len()).map(|position| format!("%v{position}")).collect();
    let constants = names
        .iter()
        .zip(values)
        .map(|(name, (value, ty))| format!("{name} = arith.constant {value} : {ty}\n"));
    let names = names.join(", ");
    let types = values.map(|value| value.1).join(", ");
    let print = format!("gpu.printf \"%d %d %d %g %d %g %lld %g %d %g\", {names} : {types}");
    assert_prints(&(constants.collect::<String>() + &print), &values.map(|value| value.0).join(" "));
}

#[test]
fn an_llvm_constant_has_the_width_of_its_result() {
    let body = r#"%ones = llvm.mlir.constant(-1 : index) : i32
        %cut = llvm.mlir.constant(4294967295 : i64) : i32
        %two = arith.constant 2 : i32
        %unknown = arith.index_cast %zero : index to i32
        %half = arith.divui %ones, %two : i32
        %is_less = arith.cmpi slt, %cut, %unknown : i32
        gpu.printf "%d %d", %half, %is_less : i32, i1"#;
    assert_prints(body, "2147483647 1");
}

#[test]
fn a_stack_buffer_that_a_loop_carries_is_not_the_next_one() {
    let body = "%first = memref.alloca() : memref<index>
        memref.store %zero, %first[] : memref<index>
        %three = arith.constant 3 : index
        %last = scf.while (%old = %first) : (memref<index>) -> memref<index> {
          %count = memref.load %old[] : memref<index>
          %goes_on = arith.cmpi ult, %count, %three : index
          scf.condition(%goes_on) %old : memref<index>
        } do {
        ^bb0(%old: memref<index>):
          %new = memref.alloca() : memref<1xindex>
          memref.store %three, %new[%zero] : memref<1xindex>
          %count = memref.load %old[] : memref<index>
          vector.print %count : index
          %next = arith.addi %count, %one : index
          memref.store %next, %new[%zero] : memref<1xindex>
          %view = memref.collapse_shape %new [] : memref<1xindex> into memref<index>
          scf.yield %view : memref<index>
        }";
    assert_prints(body, "0\n1\n2");
}
