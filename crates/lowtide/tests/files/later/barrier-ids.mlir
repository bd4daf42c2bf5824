// lowtide opt %s
llvm.func @barriers(%named: !llvm.ptr<3>) {
  rocdl.s.barrier.signal -1
  rocdl.s.barrier.wait -1
  rocdl.s.barrier.leave 1
  %first = rocdl.s.barrier.signal.isfirst -1 : i1
  %state = rocdl.s.get.barrier.state 2 -> i32
  rocdl.s.barrier.init %named, 4 : !llvm.ptr<3>
  rocdl.s.barrier.signal.var %named, 4 : !llvm.ptr<3>
  llvm.return
}
