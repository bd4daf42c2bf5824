// lowtide opt %s --split-input-file --gpu-to-llvm='use-bare-pointers-for-host use-bare-pointers-for-kernels intersperse-sizes-for-kernels' --canonicalize
module attributes {gpu.container_module} {
  gpu.binary @kernels [#gpu.object<#nvvm.target, "">]
  func.func @streams(%n: index, %host: memref<8xf16>, %x: f16) {
    %start = gpu.wait async
    %device, %made = gpu.alloc async [%start] () : memref<8xf16>
    %other = gpu.wait async
    %filled = gpu.memset async [%made, %other] %device, %x : memref<8xf16>, f16
    %ran = gpu.launch_func async [%filled] @kernels::@scale blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%device : memref<8xf16>, %n : index)
    gpu.wait [%ran, %filled, %other]
    gpu.memcpy %host, %device : memref<8xf16>, memref<8xf16>
    gpu.dealloc %device : memref<8xf16>
    return
  }
}

// -----

func.func @gaps(%to: memref<4xf32, strided<[2]>>, %from: memref<4xf32>) {
  gpu.memcpy %to, %from : memref<4xf32, strided<[2]>>, memref<4xf32>
  return
}

// -----

func.func @doubles(%to: memref<4xf64>, %x: f64) {
  gpu.memset %to, %x : memref<4xf64>, f64
  return
}
