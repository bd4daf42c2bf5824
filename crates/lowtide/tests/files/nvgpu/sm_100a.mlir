// lowtide opt %s --convert-nvgpu-to-nvvm --cse
// lowtide compile %s --target sm_90 --emit mlir -o -
gpu.module @conversions {
  gpu.func @f32_to_f16(%in: memref<vector<3xf32>>, %out: memref<vector<3xf16>>) kernel {
    %0 = memref.load %in[] : memref<vector<3xf32>>
    %1 = nvgpu.truncf %0 : vector<3xf32> to vector<3xf16>
    memref.store %1, %out[] : memref<vector<3xf16>>
    gpu.return
  }
  gpu.func @f32_to_bf16(%in: memref<f32>, %out: memref<bf16>) kernel {
    %0 = memref.load %in[] : memref<f32>
    %1 = nvgpu.truncf %0 <rnd = rz, sat = none, relu = true> : f32 to bf16
    memref.store %1, %out[] : memref<bf16>
    gpu.return
  }
  gpu.func @f32_to_f16_at_random(%in: memref<vector<2xf32>>, %out: memref<vector<2xf16>>, %random: i32) kernel {
    %0 = memref.load %in[] : memref<vector<2xf32>>
    %1 = nvgpu.truncf %0, %random {rnd = #nvvm.fp_rnd_mode<rs>} : vector<2xf32> to vector<2xf16>
    memref.store %1, %out[] : memref<vector<2xf16>>
    gpu.return
  }
  gpu.func @f64_to_f32(%in: memref<f64>, %out: memref<f32>) kernel {
    %0 = memref.load %in[] : memref<f64>
    %1 = nvgpu.truncf %0 : f64 to f32
    memref.store %1, %out[] : memref<f32>
    gpu.return
  }
  gpu.func @f64_to_f8E4M3FN(%in: memref<f64>, %out: memref<f8E4M3FN>) kernel {
    %0 = memref.load %in[] : memref<f64>
    %1 = nvgpu.truncf %0 : f64 to f8E4M3FN
    memref.store %1, %out[] : memref<f8E4M3FN>
    gpu.return
  }
  gpu.func @f16_to_f6E3M2FN(%in: memref<vector<2xf16>>, %out: memref<vector<2xf6E3M2FN>>) kernel {
    %0 = memref.load %in[] : memref<vector<2xf16>>
    %1 = nvgpu.truncf %0 : vector<2xf16> to vector<2xf6E3M2FN>
    memref.store %1, %out[] : memref<vector<2xf6E3M2FN>>
    gpu.return
  }
  gpu.func @bf16_to_f4E2M1FN(%in: memref<vector<1x2xbf16>>, %out: memref<vector<1x2xf4E2M1FN>>) kernel {
    %0 = memref.load %in[] : memref<vector<1x2xbf16>>
    %1 = nvgpu.truncf %0 : vector<1x2xbf16> to vector<1x2xf4E2M1FN>
    memref.store %1, %out[] : memref<vector<1x2xf4E2M1FN>>
    gpu.return
  }
  gpu.func @f32_to_f8E8M0FNU(%in: memref<f32>, %out: memref<f8E8M0FNU>) kernel {
    %0 = memref.load %in[] : memref<f32>
    %1 = nvgpu.truncf %0 <rnd = rp> : f32 to f8E8M0FNU
    memref.store %1, %out[] : memref<f8E8M0FNU>
    gpu.return
  }
  gpu.func @f16_to_f64(%in: memref<f16>, %out: memref<f64>) kernel {
    %0 = memref.load %in[] : memref<f16>
    %1 = nvgpu.extf %0 <relu = true> : f16 to f64
    memref.store %1, %out[] : memref<f64>
    gpu.return
  }
  gpu.func @f8E5M2_to_bf16(%in: memref<vector<2xf8E5M2>>, %out: memref<vector<2xbf16>>) kernel {
    %0 = memref.load %in[] : memref<vector<2xf8E5M2>>
    %1 = nvgpu.extf %0 : vector<2xf8E5M2> to vector<2xbf16>
    memref.store %1, %out[] : memref<vector<2xbf16>>
    gpu.return
  }
  gpu.func @f6E2M3FN_to_f16(%in: memref<f6E2M3FN>, %out: memref<f16>) kernel {
    %0 = memref.load %in[] : memref<f6E2M3FN>
    %1 = nvgpu.extf %0 : f6E2M3FN to f16
    memref.store %1, %out[] : memref<f16>
    gpu.return
  }
  gpu.func @f4E2M1FN_to_f32(%in: memref<vector<2xf4E2M1FN>>, %out: memref<vector<2xf32>>) kernel {
    %0 = memref.load %in[] : memref<vector<2xf4E2M1FN>>
    %1 = nvgpu.extf %0 : vector<2xf4E2M1FN> to vector<2xf32>
    memref.store %1, %out[] : memref<vector<2xf32>>
    gpu.return
  }
  gpu.func @f8E8M0FNU_to_f32(%in: memref<f8E8M0FNU>, %out: memref<f32>) kernel {
    %0 = memref.load %in[] : memref<f8E8M0FNU>
    %1 = nvgpu.extf %0 : f8E8M0FNU to f32
    memref.store %1, %out[] : memref<f32>
    gpu.return
  }
}
