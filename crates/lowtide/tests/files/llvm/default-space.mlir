// lowtide opt %s
// A global prints its address space whichever form it was read in.
"llvm.mlir.global"() <{global_type = i32, linkage = #llvm.linkage<external>, sym_name = "generic"}> ({}) : () -> ()
llvm.mlir.global external @custom() : i32
