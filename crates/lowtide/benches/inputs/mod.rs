//! The kernels that are timed. They have no vectors, so that upstream needs few passes for them.

/// The one function in a file of these, with a name of its own.
fn renamed(source: &str, number: usize) -> String {
    let (aliases, module) = source.split_once("gpu.module @kernels {\n").unwrap();
    let mut function = module[..module.rfind('}').unwrap()].replacen('(', &format!("{number}("), 1);
    for (alias, ty) in
        aliases.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = "))
    {
        function = function.replace(alias, ty);
    }
    function
}

pub fn module(functions: &str) -> String {
    format!("gpu.module @kernels {{\n{functions}}}\n")
}

pub fn small(number: usize) -> String {
    renamed(include_str!("../small.mlir"), number)
}

pub fn tiled_product(number: usize) -> String {
    renamed(include_str!("../kernel.mlir"), number)
}

/// Divides each row by the sum of the exponentials of its elements.
pub fn rows(number: usize) -> String {
    let step = |n: u32| {
        format!(
            "    %apart{n} = arith.constant {} : i32
    %other{n}, %valid{n} = gpu.shuffle xor %sum{n}, %apart{n}, %lanes : f32
    %sum{} = arith.addf %sum{n}, %other{n} : f32\n",
            1 << n,
            n + 1
        )
    };
    format!(
        "  gpu.func @rows{number}(%m: memref<?x?xf32>, %length: index) kernel {{
    %c32 = arith.constant 32 : index
    %lanes = arith.constant 32 : i32
    %least = arith.constant 0.{number}1 : f32
    %lane = gpu.thread_id x
    %row = gpu.block_id x
    %sum0 = scf.for %i = %lane to %length step %c32 iter_args(%so_far = %least) -> f32 {{
      %x = memref.load %m[%row, %i] : memref<?x?xf32>
      %e = math.exp %x : f32
      %next = arith.addf %so_far, %e : f32
      scf.yield %next : f32
    }}
{}    scf.for %i = %lane to %length step %c32 {{
      %x = memref.load %m[%row, %i] : memref<?x?xf32>
      %share = arith.divf %x, %sum5 : f32
      memref.store %share, %m[%row, %i] : memref<?x?xf32>
    }}
    gpu.return
  }}\n",
        (0..5).map(step).collect::<String>()
    )
}

/// A filter along one dimension, with each tap written out, and then `tanh`.
pub fn filter(number: usize, taps: usize) -> String {
    let tap = |n: usize| {
        format!(
            "    %offset{n} = arith.constant {n} : index
    %weight{n} = arith.constant 0.{} : f32
    %at{n} = arith.addi %first, %offset{n} : index
    %x{n} = memref.load %in[%at{n}] : memref<?xf32>
    %term{n} = arith.mulf %x{n}, %weight{n} : f32
    %sum{} = arith.addf %sum{n}, %term{n} : f32\n",
            1 + number + 37 * n,
            n + 1
        )
    };
    format!(
        "  gpu.func @filter{number}(%in: memref<?xf32>, %out: memref<?xf32>, %sum0: f32) kernel {{
    %first = gpu.global_id x
{}    %result = math.tanh %sum{taps} : f32
    memref.store %result, %out[%first] : memref<?xf32>
    gpu.return
  }}\n",
        (0..taps).map(tap).collect::<String>()
    )
}

/// A matrix product with 4 by 4 results in each thread, whose loop has `steps` of 42 ops written out.
pub fn blocked_product(number: usize, steps: usize) -> String {
    fn each(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
        (0..count).map(item).collect::<Vec<_>>().join(separator)
    }
    let matrix = format!("memref<{}x1024xf32>", 1024 + number);
    let floats = ["f32"; 16].join(", ");
    let step = |k: usize| {
        let loads = each(4, "", |n| {
            format!(
                "      %a{k}_{n} = memref.load %a[%row{n}, %k{k}] : {matrix}
      %b{k}_{n} = memref.load %b[%k{k}, %column{n}] : {matrix}\n"
            )
        });
        let products = each(16, "", |n| {
            format!(
                "      %p{k}_{n} = arith.mulf %a{k}_{}, %b{k}_{} : f32
      %s{}_{n} = arith.addf %s{k}_{n}, %p{k}_{n} : f32\n",
                n / 4,
                n % 4,
                k + 1
            )
        });
        format!("      %k{k} = arith.addi %k, %c{k} : index\n{loads}{products}")
    };
    format!(
        "  gpu.func @blocked{number}(%a: {matrix}, %b: {matrix}, %c: {matrix}, %depth: index) kernel
      attributes {{known_block_size = array<i32: 16, 16, 1>}} {{
{constants}    %zero = arith.constant 0.0 : f32
    %x = gpu.global_id x
    %y = gpu.global_id y
    %left = arith.muli %x, %c4 : index
    %top = arith.muli %y, %c4 : index
{places}    %sums:16 = scf.for %k = %c0 to %depth step %c{steps} iter_args({carried}) -> ({floats}) {{
{body}      scf.yield {yielded} : {floats}
    }}
{stores}    gpu.return
  }}\n",
        constants = each(steps.max(4) + 1, "", |n| format!("    %c{n} = arith.constant {n} : index\n")),
        places = each(4, "", |n| {
            format!(
                "    %row{n} = arith.addi %top, %c{n} : index\n    %column{n} = arith.addi %left, %c{n} : index\n"
            )
        }),
        carried = each(16, ", ", |n| format!("%s0_{n} = %zero")),
        body = each(steps, "", step),
        yielded = each(16, ", ", |n| format!("%s{steps}_{n}")),
        stores = each(16, "", |n| format!(
            "    memref.store %sums#{n}, %c[%row{}, %column{}] : {matrix}\n",
            n / 4,
            n % 4
        )),
    )
}

/// Kernels of each kind in turn, with 120 ops on average.
pub fn mixture(count: usize) -> String {
    let kernel = |number: usize| match number % 5 {
        0 => small(number),
        1 => tiled_product(number),
        2 => rows(number),
        3 => filter(number, 9 + number % 16),
        _ => blocked_product(number, 8 + number % 3),
    };
    module(&(0..count).map(kernel).collect::<String>())
}
