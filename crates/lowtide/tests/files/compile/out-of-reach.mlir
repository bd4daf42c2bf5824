// lowtide compile %s --target sm_90 --module far_bound -o -
// lowtide compile %s --target sm_90 --module far_element -o -
// lowtide compile %s --target gfx942 --module large_buffer -o -
// lowtide compile %s --target sm_90 --module long_printf -o -
// lowtide compile %s --target gfx942 --module directed_scaling -o -
// lowtide compile %s --target gfx942 --module resized -o -
// lowtide compile %s --target gfx942 --module matrices -o -
// lowtide compile %s --target gfx1100 --module matrices -o -
// lowtide compile %s --target sm_90 --module wide_cast -o -
// lowtide compile %s --target sm_90 --module odd_argument -o -
// lowtide compile %s --target sm_90 --module hidden_global -o -
gpu.module @far_bound attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
  gpu.func @counts(%last: memref<index>) kernel {
    affine.for %i = 0 to 2147483648 {
      memref.store %i, %last[] : memref<index>
    }
    gpu.return
  }
}
gpu.module @far_element attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
  gpu.func @fits(%square: memref<32768x65536xi8>) kernel {
    gpu.return
  }
  gpu.func @reaches(%square: memref<32769x65536xi8>) kernel {
    gpu.return
  }
}
gpu.module @large_buffer {
  gpu.func @writes(%all: memref<1073741824xi32>, %at: i32) kernel {
    amdgpu.raw_buffer_store %at -> %all[%at] : i32 -> memref<1073741824xi32>, i32
    gpu.return
  }
}
gpu.module @long_printf {
  gpu.func @prints(%n: i8) kernel {
    gpu.printf "",
      %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n,
      %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n
      : i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8,
        i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8
    gpu.return
  }
}
gpu.module @directed_scaling {
  gpu.func @narrows(%out: memref<f8E5M2>, %value: f32, %scale: f32) kernel {
    %small = arith.scaling_truncf %value, %scale upward : f32, f32 to f8E5M2
    memref.store %small, %out[] : memref<f8E5M2>
    gpu.return
  }
}
gpu.module @resized {
  gpu.func @grows(%list: memref<?xindex>, %size: index) kernel {
    %longer = memref.realloc %list(%size) : memref<?xindex> to memref<?xindex>
    memref.store %size, %longer[%size] : memref<?xindex>
    gpu.return
  }
}
gpu.module @matrices {
  gpu.func @fills(%tile: memref<16x16xf16>, %at: index, %value: f16) kernel {
    %sum = gpu.subgroup_mma_constant_matrix %value : !gpu.mma_matrix<16x16xf16, "COp">
    gpu.subgroup_mma_store_matrix %sum, %tile[%at, %at] {leadDimension = 16 : index}
      : !gpu.mma_matrix<16x16xf16, "COp">, memref<16x16xf16>
    gpu.return
  }
}
gpu.module @wide_cast {
  gpu.func @converts(%from: memref<i128>, %to: memref<f32>) kernel {
    %integer = memref.load %from[] : memref<i128>
    %float = arith.uitofp %integer : i128 to f32
    memref.store %float, %to[] : memref<f32>
    gpu.return
  }
}
gpu.module @odd_argument {
  gpu.func @takes(%nibble: i4) kernel {
    gpu.return
  }
}
gpu.module @hidden_global {
  memref.global @scale_param_0 : memref<f32> = dense<2.0>
  gpu.func @scale(%by: f32) kernel {
    gpu.return
  }
}
