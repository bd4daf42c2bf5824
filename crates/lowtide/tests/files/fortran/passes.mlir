// lowtide opt %s --cuf-predefined-var-to-gpu --cuf-transform-device-func --cuf-compute-shared-memory
!dim3 = !fir.type<dim3{x:i32,y:i32,z:i32}>
func.func private @_QPtake(!fir.ref<i32>)
func.func @_QPids(%out: !fir.ref<i32>) attributes {cuf.proc_attr = #cuf.cuda_proc<device>} {
  %0 = fir.address_of(@_QM__fortran_builtinsE__builtin_threadidx) : !fir.ref<!dim3>
  %thread = fir.declare %0 {uniq_name = "threadidx"} : (!fir.ref<!dim3>) -> !fir.ref<!dim3>
  %y = fir.coordinate_of %thread, y : (!fir.ref<!dim3>) -> !fir.ref<i32>
  %read = fir.load %y : !fir.ref<i32>
  fir.store %read to %out : !fir.ref<i32>
  %grid = fir.address_of(@_QM__fortran_builtinsE__builtin_griddim) : !fir.ref<!dim3>
  %z = fir.coordinate_of %grid, z : (!fir.ref<!dim3>) -> !fir.ref<i32>
  fir.call @_QPtake(%z) : (!fir.ref<i32>) -> ()
  return
}
func.func @_QPsharing(%n: index) attributes {cuf.proc_attr = #cuf.cuda_proc<global>} {
  %unknown = fir.assumed_size_extent : index
  %fixed = cuf.shared_memory !fir.array<3x2xf64> {bindc_name = "fixed"} -> !fir.ref<!fir.array<3x2xf64>>
  %bytes = cuf.shared_memory !fir.array<?xi8>, %n : index {bindc_name = "bytes"} -> !fir.ref<!fir.array<?xi8>>
  %reals = cuf.shared_memory !fir.array<?x2xf32>, %n : index {bindc_name = "reals"} -> !fir.ref<!fir.array<?x2xf32>>
  %rest = cuf.shared_memory !fir.array<?xi32>, %unknown : index {bindc_name = "rest"} -> !fir.ref<!fir.array<?xi32>>
  return
}
