//! Formats and arguments that disagree.

use lowtide::{Result, RunOptions, Source};

const VALUES: &str = "%small = arith.constant 5 : index
    %large = arith.constant 5000000000 : i64
    %int = arith.constant 6 : i32
    %negative = arith.constant -1 : i32
    %float = arith.constant 2.5 : f64";

fn typed(arguments: &[&str]) -> Vec<&'static str> {
    let ty = |name: &&str| match *name {
        "%small" => "index",
        "%large" => "i64",
        "%float" => "f64",
        _ => "i32",
    };
    arguments.iter().map(ty).collect()
}

fn on_device(chip: &str, format: &str, arguments: &[&str]) -> Result<String> {
    let passed = format!(", {} : {}", arguments.join(", "), typed(arguments).join(", "));
    let body =
        format!("{VALUES}\n gpu.printf \"{format}\"{}", if arguments.is_empty() { "" } else { &passed });
    crate::launch(chip, ("()", &body), [1, 1], &mut [])
}

fn on_host(format: &str, arguments: &[&str]) -> Result<String> {
    let passed = [&["%format"], arguments].concat().join(", ");
    let types = [vec!["!llvm.ptr"], typed(arguments)].concat().join(", ");
    let text = format!(
        "llvm.mlir.global internal constant @format(\"{format}\\00\")
         llvm.func @printf(!llvm.ptr, ...) -> i32
         func.func @main() {{
           {VALUES}
           %format = llvm.mlir.addressof @format : !llvm.ptr
           %count = llvm.call @printf({passed}) vararg(!llvm.func<i32 (ptr, ...)>) : ({types}) -> i32
           return
         }}"
    );
    lowtide::run_main(&Source::new("main.mlir", text.replace("index", "i64")), &RunOptions::new())
}

#[test]
fn a_printf_is_wrong_where_the_chip_would_print_something_else() {
    // What AMD, NVIDIA and the host print.
    for (format, arguments, printed) in [
        ("%d %lld %.1f%%", &["%negative", "%large", "%float"][..], [Some("-1 5000000000 2.5%"); 3]),
        ("%d", &["%int", "%int"], [Some("6"); 3]),
        ("%d", &["%small"], [Some("5"); 3]),
        ("%d %.1f", &["%small", "%float"], [Some("5 2.5"); 3]),
        ("%d %d", &["%small", "%int"], [Some("5 6"), None, Some("5 6")]),
        ("%lld", &["%int"], [Some("6"), None, None]),
        ("%lld", &["%negative"], [None; 3]),
        ("%d", &["%large"], [None; 3]),
        ("%d", &[], [None; 3]),
        ("%d %d", &["%int"], [None; 3]),
        ("%*d", &["%int"], [None; 3]),
        ("%f", &["%int"], [None; 3]),
        ("%f", &["%large"], [None; 3]),
        ("%llx", &["%float"], [None; 3]),
    ] {
        let outcomes = [
            on_device("gfx942", format, arguments),
            on_device("sm_90", format, arguments),
            on_host(format, arguments),
        ];
        for (outcome, wanted) in outcomes.into_iter().zip(printed) {
            match outcome {
                Ok(text) => assert_eq!(Some(&*text), wanted, "{format} {arguments:?}"),
                Err(error) => {
                    let messages: Vec<_> = error.diagnostics().iter().map(|fault| fault.message()).collect();
                    let is_printf = matches!(messages[..], [only] if only.starts_with("wrong printf"));
                    assert!(wanted.is_none() && is_printf, "{error}");
                }
            }
        }
    }
}
