//! Which memory the host and the kernels may touch, and constants.

use lowtide::{Check, Result, RunOptions, Source};

/// Runs `body` as `@main`. `%host` is filled, and `%device` and `%shared` are fresh. Each has eight elements.
pub fn program(options: &RunOptions, body: &str) -> Result<String> {
    let text = format!(
        "memref.global @variable : memref<8xi32> = dense<1>
         memref.global constant @table : memref<8xi32> = dense<2>
         func.func private @printMemrefI32(memref<*xi32>)
         func.func private @mgpuMemGetDeviceMemRef1dInt32(memref<?xi32>) -> memref<?xi32>
         func.func @main() {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %c4 = arith.constant 4 : index
           %c8 = arith.constant 8 : index
           %seven = arith.constant 7 : i32
           %host = memref.alloc() : memref<8xi32>
           %device = gpu.alloc () : memref<8xi32>
           %shared = gpu.alloc host_shared () : memref<8xi32>
           %unranked = memref.cast %host : memref<8xi32> to memref<*xi32>
           scf.for %i = %c0 to %c8 step %c1 {{ memref.store %seven, %host[%i] : memref<8xi32> }}
           {body}
           return
         }}"
    );
    lowtide::run_main(&Source::new("main.mlir", text), options)
}

/// A launch of four threads, which may use `%x` and `%y`, its index in the upper half.
pub fn launch(start: &str, body: &str) -> String {
    format!(
        "{start} blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
           threads(%x, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {{
           %y = arith.addi %x, %c4 : index
           {body}
           gpu.terminator
         }}\n"
    )
}

fn kernel(body: &str) -> String {
    launch("gpu.launch", body)
}

pub fn store(place: &str) -> String {
    format!("memref.store %seven, {place} : memref<8xi32>\n")
}

pub fn load(place: &str) -> String {
    format!("%value = memref.load {place} : memref<8xi32>\n vector.print %value : i32\n")
}

pub fn update(place: &str) -> String {
    format!("%old = memref.atomic_rmw addi %seven, {place} : (i32, memref<8xi32>) -> i32\n")
}

#[track_caller]
pub fn assert_sound(body: &str) -> String {
    program(&RunOptions::new(), body).unwrap_or_else(|error| panic!("{error}"))
}

/// The fault is the only one, so the program passes without that check.
#[track_caller]
pub fn assert_fault(check: Check, words: &str, body: &str) {
    let Err(error) = program(&RunOptions::new(), body) else { panic!("no fault in {body}") };
    assert!(error.to_string().contains(words), "{error}");
    for options in [RunOptions::new().skip_check(check), RunOptions::new().checks(false)] {
        program(&options, body).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn the_host_reaches_device_memory_only_through_the_runtime() {
    let filled = "gpu.memset %device, %seven : memref<8xi32>, i32\n";
    for access in [
        &load("%device[%c1]"),
        &store("%device[%c1]"),
        &update("%device[%c1]"),
        "memref.copy %device, %host : memref<8xi32> to memref<8xi32>",
        "%all = memref.cast %device : memref<8xi32> to memref<*xi32>
         func.call @printMemrefI32(%all) : (memref<*xi32>) -> ()",
    ] {
        assert_fault(Check::Host, "device memory: the host", &format!("{filled}{access}"));
        assert_sound(&format!("{filled}{access}").replace("%device", "%shared"));
    }
}

#[test]
fn a_fill_of_any_width_is_the_runtimes() {
    for (ty, value) in [("i1", "1"), ("i8", "-3"), ("i24", "70000"), ("i64", "5000000000"), ("f64", "2.5")] {
        let printed = assert_sound(&format!(
            "%value = arith.constant {value} : {ty}
             %far = gpu.alloc () : memref<5x{ty}>
             %near = memref.alloc() : memref<5x{ty}>
             gpu.memset %far, %value : memref<5x{ty}>, {ty}
             gpu.memcpy %near, %far : memref<5x{ty}>, memref<5x{ty}>
             %last = memref.load %near[%c4] : memref<5x{ty}>
             vector.print %last : {ty}"
        ));
        assert_eq!(printed.trim_end(), value);
    }
}

#[test]
fn a_kernel_reaches_host_memory_only_while_it_is_registered() {
    let register = "gpu.host_register %unranked : memref<*xi32>\n";
    let unregister = "gpu.host_unregister %unranked : memref<*xi32>\n";
    for access in [load, store, update].map(|access| kernel(&access("%host[%x]"))) {
        assert_fault(Check::Host, "%host[0], which is not registered", &access);
        assert_sound(&format!("{register}{access}{unregister}{register}{access}"));
        assert_fault(Check::Host, "it was unregistered here", &format!("{register}{unregister}{access}"));
    }
    for other in ["memref.alloca()", "memref.get_global @variable"] {
        let body = format!("%other = {other} : memref<8xi32>\n{}", kernel(&store("%other[%x]")));
        assert_fault(Check::Host, "which is not registered", &body);
    }
    let view = "%any = memref.cast %host : memref<8xi32> to memref<?xi32>
        %view = func.call @mgpuMemGetDeviceMemRef1dInt32(%any) : (memref<?xi32>) -> memref<?xi32>";
    assert_fault(Check::Host, "no device address", view);
    assert_sound(&format!("{register}{view}"));
}

#[test]
fn a_registered_view_covers_only_its_own_bytes() {
    let upper =
        "%upper = memref.subview %host[4] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1], offset: 4>>
        %part = memref.cast %upper : memref<4xi32, strided<[1], offset: 4>> to memref<*xi32>
        gpu.host_register %part : memref<*xi32>\n";
    assert_sound(&format!("{upper}{}", kernel(&store("%host[%y]"))));
    assert_fault(Check::Host, "%host[0], which is not", &format!("{upper}{}", kernel(&store("%host[%x]"))));
}

#[test]
fn memory_is_freed_by_the_side_that_gave_it() {
    assert_fault(Check::Host, "only gpu.dealloc", "memref.dealloc %device : memref<8xi32>");
    assert_fault(Check::Host, "only memref.dealloc", "gpu.dealloc %host : memref<8xi32>");
    assert_sound("gpu.dealloc %shared : memref<8xi32>\n memref.dealloc %host : memref<8xi32>");
}

#[test]
fn nothing_may_write_to_a_constant() {
    let table = "%table = memref.get_global @table : memref<8xi32>\n";
    let copy = "memref.copy %shared, %table : memref<8xi32> to memref<8xi32>\n";
    let filled = "gpu.memset %shared, %seven : memref<8xi32>, i32\n";
    for write in [&store("%table[%c1]"), &update("%table[%c1]"), copy] {
        assert_fault(Check::Constant, "write to a constant: the host", &format!("{filled}{table}{write}"));
        let in_kernel = kernel(&format!("{table}{write}"));
        assert_fault(Check::Constant, "write to a constant: thread", &format!("{filled}{in_kernel}"));
    }
    let copied = format!("{table}gpu.memcpy %table, %host : memref<8xi32>, memref<8xi32>");
    assert_fault(Check::Constant, "write to a constant: a copy", &copied);
    let set = format!("{table}gpu.memset %table, %seven : memref<8xi32>, i32");
    assert_fault(Check::Constant, "write to a constant: a fill", &set);
    assert_eq!(assert_sound(&kernel(&format!("{table}{}", load("%table[%x]")))), "2\n".repeat(4));
}

#[test]
fn a_kernel_may_not_write_to_the_constant_address_space() {
    let body = "memref.store %t, %table[%thread] : memref<4xi32, 4>";
    for chip in ["gfx942", "sm_90"] {
        let mut table = [0i32; 4];
        let outcome =
            crate::launch(chip, ("(%table: memref<4xi32, 4>)", body), [1, 4], &mut [(&mut table[..]).into()]);
        assert!(outcome.unwrap_err().to_string().contains("write to a constant"));
    }
}
