; lowtide compile %s --target gfx1250 --emit llvm-ir -o -

define amdgpu_kernel void @product(ptr addrspace(1) %out, <16 x half> %a, <16 x half> %b) {
  %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(<16 x half> %a, <16 x half> %b, i16 0, <8 x float> zeroinitializer, i1 false, i1 true)
  store <8 x float> %d, ptr addrspace(1) %out
  ret void
}
