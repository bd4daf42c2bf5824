; lowtide translate --import-llvm --split-input-file %s
define i32 @f() {
  ret i32 %missing
}
// -----
define void @f(i32 %a) {
  %b = add i64 %a, 1
  ret void
}
// -----
declare void @f(i32*)
// -----
define void @f(ptr %p) {
  indirectbr ptr %p, []
}
// -----
%self = type { %self }
declare void @f(%self)
// -----
define i32 @f() {
  br label %next
next:
  %x = phi i32 [ 0, %other ]
  ret i32 %x
}
// -----
module { }
// -----
@g = external global { i32, metadata }
// -----
@g = external global [2 x void]
// -----
declare void @f(void)
// -----
declare void @f(ptr addrspace(16777216))
