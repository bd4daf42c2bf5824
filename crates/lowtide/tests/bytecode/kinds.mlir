// Each encoding of a type or an attribute, and each shape of region.
#file = #llvm.di_file<"k.cu" in "/src">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C_plus_plus_14, file = #file, producer = "cc", isOptimized = true, emissionKind = Full, nameTableKind = None>
#int = #llvm.di_basic_type<tag = DW_TAG_base_type, name = "int", sizeInBits = 32, encoding = DW_ATE_signed>
#pointer = #llvm.di_derived_type<tag = DW_TAG_pointer_type, baseType = #int, sizeInBits = 64, alignInBits = 8, offsetInBits = 16, dwarfAddressSpace = 0>
#array = #llvm.di_composite_type<tag = DW_TAG_array_type, name = "a", file = #file, line = 3, baseType = #int, flags = "Public|Vector", sizeInBits = 128, rank = <[DW_OP_push_object_address]>, elements = #llvm.di_subrange<count = 4 : i64>>
#space = #llvm.di_namespace<name = "n", exportSymbols = false>
#import = #llvm.di_imported_entity<tag = DW_TAG_imported_module, scope = #file, entity = #space, line = 9>
#signature = #llvm.di_subroutine_type<callingConvention = DW_CC_LLVM_DeviceKernel, types = #llvm.di_null_type, #pointer>
#function = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #space, name = "f", linkageName = "_f", file = #file, line = 1, scopeLine = 2, subprogramFlags = "Definition|Optimized", type = #signature, retainedNodes = #import>
#block = #llvm.di_lexical_block<scope = #function, file = #file, line = 4, column = 5>
#domain = #llvm.alias_scope_domain<id = distinct[2]<>, description = "f">
#group = #llvm.access_group<id = distinct[3]<>>
module @kinds attributes {
  k.arrays = [array<i1: true, false>, array<i8: -1>, array<i64>, array<f32: -1.5>, array<f64: 2.0>],
  k.debug = [
    #llvm.di_local_variable<scope = #block, name = "x", file = #file, line = 6, arg = 1, alignInBits = 32, type = #array, flags = Artificial>,
    #llvm.di_label<scope = #llvm.di_lexical_block_file<scope = #block, discriminator = 0>, name = "l", line = 7>,
    #llvm.di_global_variable_expression<var = <scope = #unit, name = "g", file = #file, line = 8, type = #int, isDefined = true>, expr = <>>,
    #llvm.di_expression<[DW_OP_deref, DW_OP_LLVM_convert(16, DW_ATE_signed), DW_OP_LLVM_fragment(0, 32)]>
  ],
  k.dense = [
    dense<[true, false, true, true, false, false, false, false, true]> : vector<9xi1>, dense<true> : vector<20xi1>,
    dense<[[1, -2]]> : tensor<1x2xi4>, dense<1.5> : vector<4xbf16>, dense<> : tensor<0xf32>, dense<[3, 4]> : tensor<2xindex>,
    dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>, dense<["a", "b"]> : tensor<2x!llvm.ptr>, dense<"c"> : tensor<2x!llvm.ptr>,
    sparse<[[0, 1], [1, 0]], [5, 6]> : tensor<2x2xi32>, dense_resource<blob> : tensor<2xi32>, dense_resource<absent> : tensor<1xi8>
  ],
  k.distinct = [distinct[4]<1>, distinct[5]<1>, distinct[4]<1>],
  k.locations = [
    loc(unknown), loc("a":1:2), loc("a":1:2 to :5), loc("a":1:2 to 3:4), loc("x"), loc("y"("a":7:8)),
    loc(callsite("a":1:2 at "b":3:4)), loc(fused["a":1:2, "b":3:4]), loc(fused<#function>["a":1:2])
  ],
  k.loop = #llvm.loop_annotation<disableNonforced = false, unroll = <count = 2 : i32, followupAll = <mustProgress = false>>, mustProgress = true, parallelAccesses = #group, #llvm.access_group<id = distinct[6]<>>>,
  k.numbers = [
    true, -1 : i8, 255 : ui8, -5 : si32, -9223372036854775808, 18446744073709551615 : ui64, 7 : index, -1 : i128, 9223372036854775808 : i65,
    -0.5 : f16, 1.0 : f8E4M3FN, -2.0, 3.0 : f80, -3.0 : f128, 1.5 : tf32
  ],
  k.others = [unit, "caf\C3\A9\00", "typed" : i32, @a, @a::@b::@c, {inner = {}}, affine_set<(i) : (i >= 0)>],
  k.scopes = [#llvm.alias_scope<id = distinct[7]<>, domain = #domain>, #llvm.alias_scope<id = distinct[8]<>, domain = #domain>],
  k.types = [
    none, ui7, complex<f64>, tuple<i1, tuple<>>, (i32) -> (f32, index), vector<2x[4]xf16>, vector<f32>, tensor<?x3xi8>,
    tensor<2xi8, "e">, tensor<*xf32>, memref<4x?xf32, strided<[?, 1], offset: 2>, 3>, memref<4xf32, affine_map<(i) -> (2 * i)>>,
    memref<f32, #gpu.address_space<workgroup>>, memref<*xf32>, memref<*xf32, 1>, !llvm.struct<"s", (ptr<3>)>
  ]
} {
  func.func private @declared(i32 {k.flag})
  func.func @regions(%n: index, %c: i1, %m: memref<?xf32>) -> f32 {
    cf.br ^defines
  ^uses(%p: f32, %q: f32):
    %early = arith.addf %late#0, %p fastmath<nnan> : f32
    %other = arith.mulf %p, %late#0 : f32
    cf.cond_br %c, ^uses(%other, %p : f32, f32), ^end
  ^defines:
    %late:2 = scf.if %c -> (f32, f32) {
      // This op uses nothing from outside, so the file numbers its values from 0.
      %one = arith.constant 1.0 : f32
      scf.yield %one, %one : f32, f32
    } else {
      %two = arith.constant 2.0 : f32
      scf.yield %two, %two : f32, f32
    }
    scf.for %i = %n to %n step %n {
      %buffer = memref.alloc(%i) {alignment = 16, k.loose} : memref<?xf32>
      %view = memref.subview %buffer[%i] [4] [1] : memref<?xf32> to memref<4xf32, strided<[1], offset: ?>>
      memref.store %late#0, %m[%i] : memref<?xf32>
    }
    cf.br ^uses(%late#0, %late#1 : f32, f32)
  ^end:
    return %early : f32
  }
}
{-# dialect_resources: { builtin: { blob: "0x400000000100000002000000" } } #-}
