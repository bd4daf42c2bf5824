"""run, on every kind of array and number."""

import signal
import threading

import ml_dtypes
import numpy as np
import pytest

import lowtide


def add(element, a, b, out, number):
    """out = a + b + number, on matrices."""
    matrix, op = f"memref<?x?x{element}>", "addi" if element[0] == "i" else "addf"
    text = f"""gpu.module @m {{
      gpu.func @add(%a: {matrix}, %b: {matrix}, %out: {matrix}, %number: {element}) kernel {{
        %i = gpu.thread_id x
        %j = gpu.thread_id y
        %x = memref.load %a[%i, %j] : {matrix}
        %y = memref.load %b[%i, %j] : {matrix}
        %both = arith.{op} %x, %y : {element}
        %all = arith.{op} %both, %number : {element}
        memref.store %all, %out[%i, %j] : {matrix}
        gpu.return
      }}
    }}"""
    lowtide.run(text, kernel="add", target="gfx942", block=out.shape, args=[a, b, out, number])


def counting(rows=2, columns=3, dtype=np.float32):
    return np.arange(rows * columns).reshape(rows, columns).astype(dtype)


@pytest.mark.parametrize(
    "view",
    [np.transpose, lambda a: a[::2, 1::3], lambda a: a[::-1, ::-2], lambda a: a.T[1:3], lambda a: a[:1]],
)
def test_a_view_changes_its_own_elements(view):
    whole, expected = counting(4, 6), counting(4, 6)
    other = counting(*view(whole).shape)
    add("f32", view(whole), other, view(whole), 0.5)
    view(expected)[...] += other + 0.5
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("f16", np.float16),
        ("f64", np.dtype(">f8")),
        ("i8", np.uint8),
        ("i64", np.int64),
        ("bf16", ml_dtypes.bfloat16),
    ],
)
def test_element_types(element, dtype):
    a, out = counting(dtype=dtype), np.zeros((2, 3), dtype)
    add(element, a, a, out, np.dtype(dtype).type(3))
    np.testing.assert_array_equal(out.astype(int), 2 * counting(dtype=int) + 3)


@pytest.mark.parametrize(
    ("element", "value"),
    [
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn(1.5)),
        ("f8E5M2", ml_dtypes.float8_e5m2(-3)),
        ("i1", np.True_),
        ("i1", True),
        ("index", 1 << 40),
    ],
)
def test_a_scalar_reaches_memory(element, value):
    text = f"""gpu.module @m {{ gpu.func @put(%value: {element}, %out: memref<{element}>) kernel {{
      memref.store %value, %out[] : memref<{element}>
      gpu.return
    }} }}"""
    out = np.zeros_like(value)
    lowtide.run(text, kernel="put", args=[value, out])
    assert out == value


def test_the_wrong_element_type_is_refused():
    halves = counting(dtype=ml_dtypes.bfloat16)
    with pytest.raises(lowtide.Error, match="argument 0 .* holds bf16"):
        add("f16", halves, halves, halves, 1)
    with pytest.raises(lowtide.Error, match="argument 1 .* holds float64"):
        add("f32", counting(), counting(dtype=float), counting(), 1)
    with pytest.raises(TypeError, match="argument 0 must be"):
        add("f32", [[1.0]], counting(), counting(), 1)


def test_an_array_given_twice_is_one_buffer():
    text = """gpu.module @m { gpu.func @k(%a: memref<2xi32>, %b: memref<2xi32>) kernel {
      %first = arith.constant 0 : index
      %second = arith.constant 1 : index
      %seven = arith.constant 7 : i32
      memref.store %seven, %a[%first] : memref<2xi32>
      %seen = memref.load %b[%first] : memref<2xi32>
      memref.store %seen, %b[%second] : memref<2xi32>
      gpu.return
    } }"""
    a = np.zeros(2, np.int32)
    lowtide.run(text, kernel="k", args=[a, a[:]])
    assert a.tolist() == [7, 7]


def test_contiguous_views_that_overlap_share_memory():
    whole, out = counting(3, 3), counting()
    add("f32", whole[1:], whole[:-1], out, 0)
    np.testing.assert_array_equal(out, whole[1:] + whole[:-1])
    text = """gpu.module @m { gpu.func @k(%a: !llvm.ptr, %b: !llvm.ptr) kernel {
      %seven = arith.constant 7 : i32
      llvm.store %seven, %b : i32, !llvm.ptr
      %second = llvm.getelementptr %a[1] : (!llvm.ptr) -> !llvm.ptr, i32
      %seen = llvm.load %second : !llvm.ptr -> i32
      %last = llvm.getelementptr %b[1] : (!llvm.ptr) -> !llvm.ptr, i32
      llvm.store %seen, %last : i32, !llvm.ptr
      gpu.return
    } }"""
    a = np.zeros(3, np.int32)
    read_only = a[:2]
    read_only.flags.writeable = False
    lowtide.run(text, kernel="k", args=[read_only, a[1:]])
    assert a.tolist() == [0, 7, 7]


def test_other_views_may_overlap_only_if_the_kernel_leaves_them_alone():
    whole = counting(2, 4)
    with pytest.raises(lowtide.Error, match="argument 2, which partly overlaps argument 0"):
        add("f32", whole[:, 1:], counting(), whole[:, :-1], 1)
    np.testing.assert_array_equal(whole, counting(2, 4))


def test_none_a_struct_and_an_array_behind_a_table():
    text = """gpu.module @m {
      gpu.func @k(%unused: !llvm.ptr, %s: !llvm.struct<(i8, i32)>, %table: i64) kernel {
        %entry = llvm.inttoptr %table : i64 to !llvm.ptr
        %target = llvm.load %entry : !llvm.ptr -> !llvm.ptr
        %value = llvm.extractvalue %s[1] : !llvm.struct<(i8, i32)>
        llvm.store %value, %target : i32, !llvm.ptr
        gpu.return
      }
    }"""
    out = np.zeros(3, np.int32)
    table = np.array([out[2:].ctypes.data])
    struct = np.array((1, -5), np.dtype("i1, i4", align=True))[()]
    lowtide.run(text, kernel="k", args=[None, struct, table], reachable=[out])
    assert out.tolist() == [0, 0, -5]
    assert table[0] == out[2:].ctypes.data
    with pytest.raises(lowtide.Error, match="out of bounds"):
        lowtide.run(text, kernel="k", args=[None, struct, table])


def test_a_read_only_array_can_only_be_an_input():
    ones, out = np.broadcast_to(np.float32(1), (2, 3)), counting()
    add("f32", ones, out, out, 0)
    np.testing.assert_array_equal(out, counting() + 1)
    with pytest.raises(lowtide.Error, match="argument 2, which is read-only"):
        add("f32", out, out, ones, 0)


def test_a_fault_leaves_the_arrays_as_they_were():
    out = counting(2, 4)
    with pytest.raises(lowtide.Error, match="out of bounds"):
        add("f32", counting(), counting(), out, 1)
    np.testing.assert_array_equal(out, counting(2, 4))


def test_checks_can_be_skipped_by_name():
    text = """func.func @main() {
      %zero = arith.constant 0 : index
      %device = gpu.alloc () : memref<1xindex>
      memref.store %zero, %device[%zero] : memref<1xindex>
      return
    }"""
    assert lowtide.run(text, skip_checks="host") == lowtide.run(text, skip_checks={"race", "host"}) == ""
    with pytest.raises(lowtide.Error, match="device memory"):
        lowtide.run(text, skip_checks=["race"])
    with pytest.raises(ValueError, match="there is no check 'hosts'"):
        lowtide.run(text, skip_checks=["hosts"])


def test_main_returns_what_it_prints():
    text = "func.func @main() {\n %x = arith.constant 42 : i32\n vector.print %x : i32\n return\n}"
    assert lowtide.run(text) == "42\n"


FOREVER = """gpu.module @m { gpu.func @spin() kernel {
  cf.br ^again
^again:
  cf.br ^again
} }"""


def test_a_step_limit_stops_a_run():
    with pytest.raises(lowtide.Error, match="1000"):
        lowtide.run(FOREVER, kernel="spin", max_steps=1000)


def test_other_threads_go_on_and_ctrl_c_stops_a_run():
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        lowtide.run(FOREVER, kernel="spin", max_steps=1 << 62)


def test_an_empty_array_and_a_complex_number():
    text = """gpu.module @m {
      gpu.func @k(%none: memref<?xf32>, %z: complex<f32>, %out: memref<complex<f32>>) kernel {
        memref.store %z, %out[] : memref<complex<f32>>
        gpu.return
      }
    }"""
    out = np.zeros((), np.complex64)
    lowtide.run(text, kernel="k", grid=np.array([1, 1]), args=[np.zeros(0, np.float32), 1 - 2j, out])
    assert out == 1 - 2j


LOAD_A_BOX = """.version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .align 64 .b8 map[128], .param .u64 out) {
  .shared .align 128 .b8 tile[32];
  .shared .align 8 .b64 loaded;
  .reg .pred %done; .reg .b64 %map, %out;
  mov.b64 %map, map; cvta.param.u64 %map, %map; ld.param.u64 %out, [out];
  mbarrier.init.shared.b64 [loaded], 1; fence.proxy.async;
  mbarrier.arrive.expect_tx.shared.b64 _, [loaded], 32;
  cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [tile], [%map, {4, 1}], [loaded];
  waiting: mbarrier.try_wait.parity.shared.b64 %done, [loaded], 0; @!%done bra waiting;
  cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], 32;
  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ret;
}"""


def test_a_tensor_map_of_an_array_or_of_an_address():
    matrix, out = counting(3, 8), np.zeros((2, 4), np.float32)
    lowtide.run(LOAD_A_BOX, kernel="k", args=[lowtide.TensorMap(matrix, (2, 4)), out])
    assert (out == matrix[1:, 4:]).all()

    view = lowtide.TensorMap(matrix[1:].ctypes.data, (2, 4), element="f32", shape=(2, 6), strides=(8, 1))
    lowtide.run(LOAD_A_BOX, kernel="k", args=[view, out], reachable=[matrix])
    assert out.tolist() == [[20, 21, 0, 0], [0, 0, 0, 0]]
    with pytest.raises(lowtide.Error, match="swizzle is not of"):
        lowtide.run(LOAD_A_BOX, kernel="k", args=[lowtide.TensorMap(matrix, (2, 4), swizzle=7), out])


def test_blocks_know_their_cluster():
    text = """gpu.module @m {
      gpu.func @k(%out: memref<4xindex>) kernel {
        %block = gpu.block_id x
        %cluster = gpu.cluster_id x
        memref.store %cluster, %out[%block] : memref<4xindex>
        gpu.return
      }
    }"""
    out = np.zeros(4, np.int64)
    lowtide.run(text, kernel="k", target="sm_90", grid=4, cluster=2, args=[out])
    assert out.tolist() == [0, 0, 1, 1]


def test_a_profile_sums_its_runs(tmp_path):
    text = """gpu.module @m { gpu.func @fill(%out: memref<32x32xf32>, %column: index, %x: f32) kernel {
      %row = gpu.thread_id x
      memref.store %x, %out[%row, %column] : memref<32x32xf32> // <b>
      gpu.return
    } }"""
    profile = lowtide.Profile()
    assert profile.lines == []
    for column in 3, 4:
        args = [np.zeros((32, 32), np.float32), column, 1.0]
        lowtide.run(text, kernel="fill", block=(32, 1, 1), args=args, name="fill.mlir", profile=profile)
    assert profile.lines == [lowtide.ProfileLine("fill.mlir", 3, profile.total)]
    assert (profile.total.transactions, profile.total.requested_bytes) == (64, 256)
    for name, wanted in ("p.txt", str(profile)), ("p.json", profile.json()), ("p.html", profile.html()):
        profile.save(tmp_path / name)
        assert (tmp_path / name).read_text(encoding="utf-8") == wanted
    assert "fill.mlir:3" in str(profile) and "// &lt;b" in profile.html()
