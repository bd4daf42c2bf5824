; lowtide compile %s --target sm_90 --emit llvm-ir -o -

target datalayout = "e-p3:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

@tile = external addrspace(3) global [0 x i8], align 16

define void @earlier(ptr nocapture %p, ptr byval(i32) %given) !dbg !5 {
  %slot = alloca i32
  call void @llvm.lifetime.start.p0(i64 4, ptr %slot)
  %x = call i32 @llvm.nvvm.ldg.global.i.i32.p0(ptr %p, i32 4), !dbg !7
  tail call void @llvm.dbg.value(metadata i32 %x, metadata !8, metadata !DIExpression()), !dbg !7
  call void @llvm.nvvm.barrier0()
  %shared = load ptr addrspace(3), ptr addrspace(3) @tile, align 4
  %y = load i32, ptr addrspace(3) %shared, align 4, !range !10
  store ptr addrspace(3) %shared, ptr %p, align 4
  store i32 %y, ptr %slot, align 4
  ret void
}

!nvvm.annotations = !{!0, !1}
!llvm.dbg.cu = !{!3}

!0 = !{ptr @earlier, !"kernel", i32 1, !"grid_constant", !2}
!1 = !{ptr @earlier, !"maxntidx", i32 64, !"minctasm", i32 2, !"maxnreg", i32 40, !"cluster_dim_y", i32 2}
!2 = !{i32 2}
!3 = distinct !DICompileUnit(language: DW_LANG_C, file: !4, emissionKind: LineTablesOnly)
!4 = !DIFile(filename: "earlier.cu", directory: "kernels")
!5 = distinct !DISubprogram(name: "earlier", file: !4, line: 1, type: !6, spFlags: DISPFlagDefinition, unit: !3)
!6 = !DISubroutineType(types: !{})
!7 = !DILocation(line: 2, column: 7, scope: !5)
!8 = !DILocalVariable(name: "x", scope: !5, type: !9)
!9 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!10 = !{i32 0, i32 8}
