// lowtide opt %s
// lowtide compile %s --target gfx950 --emit llvm-opt -o -
gpu.module @kernels {
  func.func @scaled_product(%a: vector<32xf4E2M1FN>, %b: vector<32xf6E3M2FN>, %c: vector<4xf32>,
                            %one: f8E8M0FNU, %four: vector<4xf8E8M0FNU>) -> vector<4xf32> {
    %0 = amdgpu.scaled_mfma 16x16x128 (%four[2] * %a) * (%one[0] * %b) + %c
        : vector<4xf8E8M0FNU>, vector<32xf4E2M1FN>, f8E8M0FNU, vector<32xf6E3M2FN>, vector<4xf32>
    return %0 : vector<4xf32>
  }

  func.func @scaled_casts(%bytes: vector<3xf8E5M2>, %nibbles: vector<8xf4E2M1FN>, %pair: vector<2xf32>, %half: vector<1xf16>, %scale: f32)
      -> (vector<2xbf16>, vector<2xf32>, vector<8xf4E2M1FN>, vector<4xf8E4M3FN>) {
    %0 = amdgpu.scaled_ext_packed %bytes[1], %scale : vector<3xf8E5M2> to vector<2xbf16>
    %1 = amdgpu.scaled_ext_packed %nibbles[3], %scale : vector<8xf4E2M1FN> to vector<2xf32>
    %2 = amdgpu.packed_scaled_trunc %pair into %nibbles[2], %scale : vector<2xf32> to vector<8xf4E2M1FN> into vector<8xf4E2M1FN>
    %3 = amdgpu.packed_scaled_trunc %half into undef[1], %scale : vector<1xf16> to vector<4xf8E4M3FN>
    return %0, %1, %2, %3 : vector<2xbf16>, vector<2xf32>, vector<8xf4E2M1FN>, vector<4xf8E4M3FN>
  }

  func.func @transposed(%halves: memref<8x8xf16, 3>, %bytes: memref<8x8xi8, 3>, %i: index) -> (vector<4xf16>, vector<8xi8>, vector<16xi6>) {
    %0 = amdgpu.transpose_load %halves[%i, %i] : memref<8x8xf16, 3> -> vector<4xf16>
    %1 = amdgpu.transpose_load %bytes[%i, %i] : memref<8x8xi8, 3> -> vector<8xi8>
    %2 = amdgpu.transpose_load %bytes[%i, %i] : memref<8x8xi8, 3> -> vector<16xi6>
    return %0, %1, %2 : vector<4xf16>, vector<8xi8>, vector<16xi6>
  }

  func.func @swapped(%x: f32, %y: i16) -> (f32, i16) {
    %0 = amdgpu.permlane_swap %x 16 : f32
    %1 = amdgpu.permlane_swap %y 32 {fetch_inactive = true} : i16
    return %0, %1 : f32, i16
  }
}
