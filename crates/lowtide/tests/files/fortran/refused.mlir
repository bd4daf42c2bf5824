// lowtide compile %s --target gfx942 -o -
fir.global linkonce @file constant : !fir.char<1,9> {
  %0 = fir.string_lit "talk.cuf\00"(9) : !fir.char<1,9>
  fir.has_value %0 : !fir.char<1,9>
}
func.func @_QMmPtalk() attributes {cuf.proc_attr = #cuf.cuda_proc<global>} {
  %unit = arith.constant 6 : i32
  %line = arith.constant 12 : i32
  %0 = fir.address_of(@file) : !fir.ref<!fir.char<1,9>>
  %file = fir.convert %0 : (!fir.ref<!fir.char<1,9>>) -> !fir.ref<i8>
  %1 = fir.call @_FortranAioBeginExternalListOutput(%unit, %file, %line) : (i32, !fir.ref<i8>, i32) -> !fir.ref<i8>
  return
}
