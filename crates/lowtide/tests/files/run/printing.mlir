// lowtide run %s --target gfx942
// lowtide run %s --target sm_90
memref.global @cube : memref<2x1x2xf32> = dense<[[[1.0, 2.5e10]], [[-0.0, 1.0e-5]]]>
func.func private @printMemrefF32(memref<*xf32>)
func.func private @printMemrefI64(memref<*xi64>) attributes {llvm.emit_c_interface}
func.func private @mgpuMemGetDeviceMemRef1dInt64(memref<?xi64>) -> memref<?xi64>

func.func @main() {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %cube = memref.get_global @cube : memref<2x1x2xf32>
  %any_cube = memref.cast %cube : memref<2x1x2xf32> to memref<*xf32>
  call @printMemrefF32(%any_cube) : (memref<*xf32>) -> ()

  %host = memref.alloca(%two) : memref<?xi64>
  %any = memref.cast %host : memref<?xi64> to memref<*xi64>
  gpu.host_register %any : memref<*xi64>
  %device = call @mgpuMemGetDeviceMemRef1dInt64(%host) : (memref<?xi64>) -> memref<?xi64>
  %large = arith.constant -5000000000 : i64
  %stream = gpu.wait async
  %filled = gpu.memset async [%stream] %device, %large : memref<?xi64>, i64
  gpu.wait [%filled]
  call @printMemrefI64(%any) : (memref<*xi64>) -> ()

  %half = arith.constant dense<[0.5, -1.0]> : vector<2xf32>
  %erf = math.erf %half : vector<2xf32>
  vector.print %erf : vector<2xf32>

  gpu.launch blocks(%bx, %by, %bz) in (%gx = %two, %gy = %two, %gz = %one)
             threads(%x, %y, %z) in (%sx = %two, %sy = %one, %sz = %one) {
    %byte = arith.constant -3 : i8
    %third = arith.constant 0.333 : f16
    %letter = arith.constant 65 : i32
    %long = memref.load %device[%x] : memref<?xi64>
    gpu.printf "%lld %lld %lld|%-4d|%+08.3f|%e|%c|%#x|%hhu|%lld|%%\n", %bx, %by, %x, %byte, %third, %third, %letter,
        %letter, %byte, %long : index, index, index, i8, f16, f16, i32, i32, i8, i64
    %is_fine = arith.cmpi eq, %by, %z : index
    cf.assert %is_fine, "only the first row" loc("check"("rows.py":3:1))
    gpu.terminator
  }
  return
}
