; lowtide translate --import-llvm %s
; An expression that is not DWARF is left out, so that what is printed reads back.
define void @f(i32 %x) !dbg !1 {
    #dbg_value(i32 %x, !4, !DIExpression(DW_OP_LLVM_convert, 32, DW_ATE_signed), !5)
    #dbg_value(i32 %x, !4, !DIExpression(DW_OP_plus_uconst, line), !5)
  ret void
}
!1 = distinct !DISubprogram(name: "f", unit: !2, file: !3, spFlags: DISPFlagDefinition)
!2 = distinct !DICompileUnit(language: DW_LANG_C, file: !3)
!3 = !DIFile(filename: "f.c", directory: "")
!4 = !DILocalVariable(name: "x", scope: !1)
!5 = !DILocation(line: 1, scope: !1)
