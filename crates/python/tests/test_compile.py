"""compile, opt, translate and the command."""

import multiprocessing
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lowtide

IDLE = "gpu.module @m { gpu.func @idle(%x: memref<4xf32>, %n: i32) kernel { gpu.return } }"
COMMAND = Path(sys.executable).with_name("lowtide")


def test_code_for_amd():
    code = lowtide.compile(IDLE, target="gfx942", block=(64, 2), bare_pointers=True)
    assert code.binary.startswith(b"\x7fELF")
    assert "s_endpgm" in code.assembly
    assert "amdgpu_kernel" in code.llvm_ir
    [kernel] = code.kernels
    report = kernel.report()
    assert (kernel.name, report.required_block, report.occupancy.threads) == ("idle", (64, 2, 1), 128)
    assert [(it.name, it.offset, it.size) for it in report.arguments] == [("arg0", 0, 8), ("arg1", 8, 4)]


def test_bytes_are_bytecode_or_text():
    sample = Path(__file__).parents[2] / "lowtide/tests/bytecode/kernel.mlir"
    bytecode = sample.with_suffix(".mlirbc").read_bytes()
    assert lowtide.opt(bytecode) == lowtide.opt(sample.read_bytes()) == lowtide.opt(sample.read_text())
    assert ".entry squares" in lowtide.compile(bytecode, target="sm_90").assembly
    with pytest.raises(lowtide.Error, match="damaged"):
        lowtide.opt(bytecode[:-1])


def test_code_for_nvidia():
    code = lowtide.compile(IDLE, target="sm_90")
    assert ".entry idle" in code.assembly
    assert code.binary == code.assembly.encode()


def test_a_spill_is_a_warning():
    wide = """gpu.module @m { gpu.func @wide(%p: !llvm.ptr<1>) kernel {
      %all = llvm.load volatile %p : !llvm.ptr<1> -> vector<512xi32>
      llvm.store volatile %all, %p : vector<512xi32>, !llvm.ptr<1>
      gpu.return
    } }"""
    with pytest.warns(UserWarning, match="'wide' spills"):
        code = lowtide.compile(wide, target="gfx942")
    assert code.kernels[0].report().registers.spill_bytes > 0


def test_opt_and_translate():
    text = "func.func @f() -> i32 { %a = arith.constant 2 : i32\n %b = arith.addi %a, %a : i32\n"
    text += "return %b : i32 }"
    assert "arith.constant 4" in lowtide.opt(text, "builtin.module(canonicalize)")
    assert '"arith.addi"' in lowtide.opt(text, print_generic=True)
    ir = lowtide.translate("llvm.func @same(%x: i32) -> i32 { llvm.return %x : i32 }")
    assert "define i32 @same(" in ir
    assert "llvm.func @same(" in lowtide.translate(ir, to="mlir")


def test_an_error_has_its_parts_and_crosses_processes():
    with pytest.raises(lowtide.Error) as caught:
        lowtide.opt("func.func @f() {\n  func.return %x : i32\n}", name="bad.mlir")
    error = pickle.loads(pickle.dumps(caught.value))
    [diagnostic] = error.diagnostics
    assert (diagnostic.severity, diagnostic.location) == ("error", lowtide.Location("bad.mlir", 2, 15))
    assert str(error).startswith(f"bad.mlir:2:15: error: {diagnostic.message}\n")
    with pytest.raises(lowtide.Error, match="did you mean 'sm_90'"):
        lowtide.compile(IDLE, target="sm90")


def count_functions(count):
    text = "\n".join(f"func.func @f{number}() {{ return }}" for number in range(count))
    return lowtide.opt(text, "builtin.module(func.func(cse))").count("func.func")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_threads_of_its_own():
    assert count_functions(5000) == 5000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_functions, [5000]).get(60) == 5000


def test_the_command_is_installed():
    def command(*words):
        return subprocess.run([COMMAND, *words], input=IDLE, capture_output=True, text=True)

    assert command("--version").stdout == f"lowtide {lowtide.__version__}\n"
    assert ".entry idle" in command("compile", "--target", "sm_90").stdout
    assert command("compile", "--target", "sm90").returncode == 1
    assert command("compile").returncode == 2


def test_an_error_has_a_kind():
    fails = 'func.func @main() {\n%no = arith.constant false\ncf.assert %no, "no"\nreturn\n}'
    for call, kind in [(lambda: lowtide.opt("nonsense"), "input"), (lambda: lowtide.run(fails), "fault")]:
        with pytest.raises(lowtide.Error) as caught:
            call()
        assert caught.value.kind() == pickle.loads(pickle.dumps(caught.value)).kind() == kind

    script = f"""
import lowtide
try:
    lowtide.compile({IDLE!r}, target="sm_90", backend="llvm")
except lowtide.Error as error:
    print(error.kind())
"""
    without_llvm = {**os.environ, "LOWTIDE_LLVM": "/nonexistent"}
    assert subprocess.check_output([sys.executable, "-c", script], env=without_llvm) == b"not_installed\n"


def test_threads_and_device_libraries_can_be_chosen(tmp_path):
    binaries = [lowtide.compile(IDLE, target="gfx942", threads=count).binary for count in (None, 1, 3)]
    assert len(set(binaries)) == 1
    with pytest.raises(ValueError, match="threads"):
        lowtide.opt(IDLE, threads=0)

    (tmp_path / "ocml.bc").write_text("not bitcode")
    sine = """gpu.module @m { gpu.func @sine(%x: f32, %out: memref<f32>) kernel {
      %y = math.sin %x : f32
      memref.store %y, %out[] : memref<f32>
      gpu.return
    } }"""
    for folders in (tmp_path, [str(tmp_path)]):
        with pytest.raises(lowtide.Error, match=re.escape(str(tmp_path / "ocml.bc"))):
            lowtide.compile(sine, target="gfx942", device_libs=folders)
