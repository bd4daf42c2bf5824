; lowtide translate --import-llvm %s
target datalayout = "e-p3:32:32-i64:64"
target triple = "nvptx64-nvidia-cuda"

%struct.Pair = type { float, [2 x i16] }

@weights = addrspace(4) constant [2 x [2 x float]] [[2 x float] [float 1.0, float 0x3FB99999A0000000], [2 x float] zeroinitializer]
@pair = addrspace(1) global %struct.Pair { float 2.5, [2 x i16] [i16 1, i16 -1] }, align 4
@tile = internal addrspace(3) global [32 x float] undef

define ptx_kernel void @sum(ptr noalias captures(none) %out, i32 range(i32 1, 9) %n) #0 {
entry:
  %lane = tail call noundef range(i32 0, 32) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi float [ 0.0, %entry ], [ %added, %loop ]
  %value = load float, ptr addrspace(3) getelementptr inbounds (i8, ptr addrspace(3) @tile, i32 8), align 4, !tbaa !0
  %other = call float @llvm.nvvm.shfl.sync.down.f32(i32 -1, float %value, i32 %i, i32 31)
  %added = call contract float @llvm.fma.f32(float %other, float %value, float %total)
  %next = add nuw nsw i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop, !llvm.loop !3

exit:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %active = call i32 @llvm.nvvm.activemask()
  %slot = getelementptr inbounds %struct.Pair, ptr %out, i32 %lane, i32 0
  %old = atomicrmw fadd ptr %slot, float %added syncscope("block") monotonic, align 4
  ret void
}

define amdgpu_kernel void @sizes(ptr addrspace(1) %out) {
  %1 = call range(i32 0, 64) i32 @llvm.amdgcn.workitem.id.y()
  %2 = call range(i64 1, 65) i64 @__ockl_get_local_size(i32 1)
  %3 = call i32 @llvm.ctlz.i32(i32 %1, i1 true)
  store i64 %2, ptr addrspace(1) %out, !nontemporal !5
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i64 @__ockl_get_local_size(i32)

attributes #0 = { convergent norecurse memory(read, argmem: readwrite) "nvvm.maxntid"="32" "target-cpu"="sm_80" }

!0 = !{!1, !1, i64 0}
!1 = !{!"float", !2, i64 0}
!2 = !{!"root"}
!3 = distinct !{!3, !4}
!4 = !{!"llvm.loop.unroll.disable"}
!5 = !{i32 1}
