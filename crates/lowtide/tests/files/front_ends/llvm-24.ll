; lowtide compile %s --target gfx950 --emit llvm-ir -o -
; lowtide compile %s --target sm_90 -o -

target triple = "amdgpu9.42-amd-amdhsa"

@table = addrspace(1) global [3 x half] [half 1.000000e-01, half -inf, half +snan(0x1)]

define amdgpu_kernel void @later(ptr addrspace(1) nofree captures(address) %p, <2 x bfloat> %pair, <2 x i1> %bad) #0 {
  %x = load float, ptr addrspace(1) %p, align 4, !amdgpu.noclobber !0
  %scaled = fmul float %x, f0x3FB8AA3B
  %third = fdiv float %scaled, 3.000000e+00, !fpmath !1
  store float %third, ptr addrspace(1) %p, align 4
  fence syncscope("workgroup") release, !mmra !2
  %kept = select <2 x i1> %bad, <2 x bfloat> splat (bfloat +nan(0x3F)), <2 x bfloat> %pair
  store <2 x bfloat> %kept, ptr addrspace(1) %p, align 4
  %bytes = load b64, ptr addrspace(1) %p, align 8
  %address = bitcast b64 %bytes to ptr addrspace(1)
  %lane = call i32 asm "v_readfirstlane_b32 $0, $1", "=s,v"(i32 1) #1
  store <2 x ptr addrspace(1)> splat (ptr addrspace(1) @table), ptr addrspace(1) %address, align 16
  store i32 %lane, ptr addrspace(1) %p, align 4
  ret void
}

attributes #0 = { denormal_fpenv(preservesign, float: ieee|dynamic) "amdgpu-flat-work-group-size"="1,128" "amdgpu-no-queue-ptr" "uniform-work-group-size" "target-cpu"="gfx942" "target-features"="+xf32-insts,+later-insts,+tgsplit" }
attributes #1 = { convergent nounwind memory(none) }

!0 = !{}
!1 = !{float 2.500000e+00}
!2 = !{!"amdgpu-synchronize-as", !"local"}
