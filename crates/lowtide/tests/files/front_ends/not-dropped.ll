; lowtide translate --import-llvm --split-input-file=";---" %s

@counter = addrspace(1) global i32 0
!nvvm.annotations = !{!0}
!0 = !{ptr addrspace(1) @counter, !"managed", i32 1}
;---
!llvm.printf.fmts = !{!0}
!0 = !{!"1:1:4:%d"}
;---
define void @f(i32 "amdgpu-hidden-argument" %x) {
  ret void
}
;---
define void @f() {
  ret void, !later !0
}
!0 = !{!0}
;---
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"later", !{i32 1}}
