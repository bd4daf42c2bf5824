// lowtide opt %s --split-input-file --cuf-transform-device-func --cuf-function-rewrite
func.func private @on_device() -> !fir.logical<4>
func.func @_QPside(%out: !fir.ref<i32>) attributes {cuf.proc_attr = #cuf.cuda_proc<host_device>} {
  %one = arith.constant 1 : i32
  %where = fir.call @on_device() proc_attrs<bind_c> : () -> !fir.logical<4>
  %is_device = fir.convert %where : (!fir.logical<4>) -> i1
  fir.if %is_device {
    fir.store %one to %out : !fir.ref<i32>
  }
  fir.call @on_device() : () -> ()
  return
}
func.func @_QPkernel(%out: !fir.ref<i32> {fir.bindc_name = "out"}) attributes {cuf.proc_attr = #cuf.cuda_proc<global>,
    cuf.launch_bounds = #cuf.launch_bounds<maxTPB = 128 : i64, minBPM = 2 : i64>} {
  %where = fir.call @on_device() : () -> i32
  fir.store %where to %out : !fir.ref<i32>
  return
}

// -----

func.func @_QPwith_argument(%x: i32) -> i1 {
  %where = fir.call @on_device(%x) : (i32) -> i1
  return %where : i1
}
