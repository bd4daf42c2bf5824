// lowtide opt --mlir-print-local-scope %s
// lowtide translate --mlir-to-llvmir %s
#file = #llvm.di_file<"scan.py" in "/src">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_Python, file = #file, isOptimized = true, emissionKind = Full>
#int = #llvm.di_basic_type<tag = DW_TAG_base_type, name = "int", sizeInBits = 32, encoding = DW_ATE_signed>
#next = #llvm.di_derived_type<tag = DW_TAG_pointer_type, baseType = #llvm.di_composite_type<recId = distinct[1]<>, isRecSelf = true>, sizeInBits = 64>
#list = #llvm.di_composite_type<recId = distinct[1]<>, tag = DW_TAG_structure_type, name = "list", elements = #llvm.di_derived_type<tag = DW_TAG_member, name = "next", baseType = #next>>
#signature = #llvm.di_subroutine_type<types = #llvm.di_null_type, #list>
#scan = #llvm.di_subprogram<id = distinct[2]<>, compileUnit = #unit, name = "scan", file = #file, line = 3, subprogramFlags = "Definition|Optimized", type = #signature>
#helper = #llvm.di_subprogram<id = distinct[3]<>, compileUnit = #unit, name = "helper", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
#count = #llvm.di_local_variable<scope = #scan, name = "count", file = #file, line = 4, type = #int>
#total = #llvm.di_global_variable<scope = #unit, name = "total", file = #file, line = 1, type = #int, isDefined = true>

#domain = #llvm.alias_scope_domain<id = distinct[4]<>, description = "scan">
#input = #llvm.alias_scope<id = distinct[5]<>, domain = #domain>
#word = #llvm.tbaa_type_desc<id = "word", members = {<#llvm.tbaa_root<id = "root">, 0>}>
#group = #llvm.access_group<id = distinct[6]<>>
#loop = #llvm.loop_annotation<unroll = <disable = false, count = 4 : i32>, mustProgress = true, parallelAccesses = #group>

llvm.mlir.global @total(0 : i32) {dbg_exprs = [#llvm.di_global_variable_expression<var = #total>]} : i32

llvm.func @scan(%p: !llvm.ptr) {
  llvm.br ^again loc("scan.py":3:1)
^again:
  %0 = llvm.load %p {alias_scopes = [#input], access_groups = [#group],
      tbaa = [#llvm.tbaa_tag<base_type = #word, access_type = #word, offset = 0>]} : !llvm.ptr -> i32 loc("scan.py":4:9)
  llvm.intr.dbg.value #count #llvm.di_expression<[DW_OP_plus_uconst(1), DW_OP_stack_value]> = %0 : i32 loc("scan.py":4:5)
  llvm.store %0, %p {noalias_scopes = [#input]} : i32, !llvm.ptr loc(callsite(fused<#helper>["scan.py":9:2] at "scan.py":5:5))
  llvm.call @scan(%p) : (!llvm.ptr) -> () loc(unknown)
  llvm.br ^again {loop_annotation = #loop} loc("scan.py":6:1)
} loc(fused<#scan>["scan.py":3:1])
