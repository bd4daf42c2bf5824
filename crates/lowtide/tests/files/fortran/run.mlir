// lowtide run %s --target gfx942 --kernel Triangle --block 3 --arg 10 --arg zeros:3x2
// lowtide run %s --target sm_90 --kernel _QMshapesPtriangle --block 3 --arg 10 --arg zeros:3x2
// lowtide run %s --target sm_90 --kernel triangle --block 4 --arg 10 --arg zeros:3x2
// lowtide run %s --kernel triangle --arg 0.5 --arg zeros:3x2
// lowtide run %s --kernel triangle --arg 10 --arg zeros:3x2xf64
// lowtide run %s --kernel triangle --arg 10 --arg zeros:6
// lowtide run %s --kernel twin
// lowtide run %s --kernel _QMotherPtwin --block 2

// Thread t sets a(t - 2, 2), where a is a(-1:, :), to `start` plus the weighted sum of 1 to t.
!dim3 = !fir.type<dim3{x:i32,y:i32,z:i32}>
!matrix = !fir.box<!fir.array<?x?xf32>>
fir.global @_QMshapesEweights(dense<[1, 1, 100, 0]> : tensor<4xi32>) {data_attr = #cuf.cuda<constant>} : !fir.array<4xi32>
func.func @_QMshapesPtriangle(%start: !fir.ref<i32> {fir.bindc_name = "start"}, %a: !matrix {fir.bindc_name = "a"})
    attributes {cuf.proc_attr = #cuf.cuda_proc<global>} {
  %minus_one = arith.constant -1 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %ids = fir.address_of(@_QM__fortran_builtinsE__builtin_threadidx) : !fir.ref<!dim3>
  %x = fir.coordinate_of %ids, x : (!fir.ref<!dim3>) -> !fir.ref<i32>
  %id = fir.load %x : !fir.ref<i32>
  %t = fir.convert %id : (i32) -> index
  %weights = fir.address_of(@_QMshapesEweights) : !fir.ref<!fir.array<4xi32>>
  %first = fir.load %start : !fir.ref<i32>
  %sum = fir.do_loop %i = %one to %t step %one iter_args(%so_far = %first) -> (i32) {
    %at = fir.array_coor %weights %i : (!fir.ref<!fir.array<4xi32>>, index) -> !fir.ref<i32>
    %weight = fir.load %at : !fir.ref<i32>
    %narrow = fir.convert %i : (index) -> i32
    %term = arith.muli %weight, %narrow : i32
    %next = arith.addi %so_far, %term : i32
    fir.result %next : i32
  }
  %real = fir.convert %sum : (i32) -> f32
  %bounds = fir.shift %minus_one, %one : (index, index) -> !fir.shift<2>
  %named = fir.declare %a(%bounds) {uniq_name = "_QMshapesFtriangleEa"} : (!matrix, !fir.shift<2>) -> !matrix loc("shapes.cuf":4:13)
  %row = arith.subi %t, %two : index
  %place = fir.array_coor %named(%bounds) %row, %two : (!matrix, !fir.shift<2>, index, index) -> !fir.ref<f32> loc("shapes.cuf":9:5)
  fir.store %real to %place : !fir.ref<f32> loc("shapes.cuf":9:5)
  return
}

func.func @_QMshapesPtwin() attributes {cuf.proc_attr = #cuf.cuda_proc<global>} {
  return
}

// Every thread writes tile(2, 0).
func.func @_QMotherPtwin() attributes {cuf.proc_attr = #cuf.cuda_proc<global>} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %0 = cuf.shared_memory !fir.array<2x2xi32> {bindc_name = "tile"} -> !fir.ref<!fir.array<2x2xi32>> loc("other.cuf":3:22)
  %shape = fir.shape_shift %one, %two, %zero, %two : (index, index, index, index) -> !fir.shapeshift<2>
  %tile = fir.declare %0(%shape) {uniq_name = "_QMotherFtwinEtile"}
      : (!fir.ref<!fir.array<2x2xi32>>, !fir.shapeshift<2>) -> !fir.ref<!fir.array<2x2xi32>> loc("other.cuf":3:22)
  %id = nvvm.read.ptx.sreg.tid.x : i32
  %place = fir.array_coor %tile(%shape) %two, %zero : (!fir.ref<!fir.array<2x2xi32>>, !fir.shapeshift<2>, index, index) -> !fir.ref<i32>
  fir.store %id to %place : !fir.ref<i32> loc("other.cuf":4:3)
  return
}
