//! A kernel or a device function: its heading, its declarations and its body.

use std::fmt::Write;

use lowtide_ir::{ByteSlice, Name, Type};
use lowtide_kernel::{Body, CalleeKind, Function, Op, Parameter, Space};
use lowtide_targets::llvm;

use crate::memory::space_name;
use crate::writer::{REGISTERS, Writer};

/// A kernel's attributes, and the directives that they are.
const LIMITS: [(&str, &str); 6] = [
    ("nvvm.reqntid", ".reqntid"),
    ("nvvm.maxntid", ".maxntid"),
    ("nvvm.minctasm", ".minnctapersm"),
    ("nvvm.maxnreg", ".maxnreg"),
    ("nvvm.cluster_dim", ".reqnctapercluster"),
    ("nvvm.cluster_max_blocks", ".maxclusterrank"),
];

/// A function's PTX, and what the module must declare for it.
pub struct Printed {
    pub(crate) heading: String,
    pub(crate) body: String,
    /// Where in the body the number of each file belongs.
    pub(crate) files: Vec<(usize, Name)>,
    pub(crate) tables: Vec<usize>,
    pub(crate) externals: Vec<Name>,
    pub(crate) version: u32,
}

/// The bytes of a parameter that is one number.
pub(crate) fn scalar_bytes(function: &Function<'_>, parameter: &Parameter) -> Option<u32> {
    let cx = function.op.cx;
    let is_number = parameter.ty.is_int(cx)
        || matches!(parameter.ty, Type::F32 | Type::F64)
        || llvm::is_pointer(cx, parameter.ty);
    Some(parameter.bytes).filter(|&bytes| is_number && !parameter.is_in_memory && bytes <= 8)
}

fn declare_parameter(text: &mut String, function: &Function<'_>, parameter: &Parameter, name: &str) {
    let space = llvm::address_space(function.op.cx, parameter.ty)
        .and_then(|number| Space::numbered(number, function.chip.vendor));
    let _ = match (scalar_bytes(function, parameter), space) {
        (None, _) => {
            // ptxas takes no more.
            write!(
                text,
                ".param .align {} .b8 {name}[{}]",
                parameter.alignment.min(128),
                parameter.bytes.max(1)
            )
        }
        (Some(bytes), _) if !function.is_kernel => write!(text, ".param .b{} {name}", 8 * bytes.max(4)),
        (Some(_), Some(Space::Generic)) => write!(text, ".param .u64 .ptr .align 1 {name}"),
        (Some(_), Some(space)) => write!(text, ".param .u64 .ptr {} .align 1 {name}", space_name(space)),
        (Some(bytes), None) => {
            let letter = if parameter.ty.is_float(function.op.cx) { 'f' } else { 'u' };
            write!(text, ".param .{letter}{} {name}", 8 * bytes)
        }
    };
}

fn heading(function: &Function<'_>, name: &str) -> String {
    let op = function.op;
    let cx = function.op.cx;
    let mut text = String::from(if function.is_kernel { ".visible .entry " } else { ".visible .func " });
    if let Some(result) = &function.result {
        text.push('(');
        declare_parameter(&mut text, function, result, "$result");
        text.push_str(") ");
    }
    let _ = write!(text, "{name}(");
    for (position, parameter) in function.parameters.iter().enumerate() {
        text.push_str(if position == 0 { "\n\t" } else { ",\n\t" });
        declare_parameter(&mut text, function, parameter, &format!("{name}_param_{position}"));
    }
    text.push_str("\n)\n");
    for (attribute, directive) in LIMITS.into_iter().filter(|_| function.is_kernel) {
        let Some(value) = op.attr(attribute) else { continue };
        let numbers = value
            .as_dense_array(cx, Type::I32)
            .map(<[i64]>::to_vec)
            .or(value.as_int(cx).map(|number| vec![number]));
        let numbers: Vec<_> = numbers.into_iter().flatten().map(|number| number.to_string()).collect();
        let are_clusters = op.attr("nvvm.blocksareclusters").is_some();
        match attribute {
            _ if attribute.contains("cluster") && !function.chip.has_clusters() => continue,
            "nvvm.cluster_dim" => {
                text.push_str(if are_clusters { ".blocksareclusters\n" } else { ".explicitcluster\n" })
            }
            _ => {}
        }
        // A cluster of no size is one that the launch sizes.
        if numbers.first().is_some_and(|first| first != "0") {
            let _ = writeln!(text, "{directive} {}", numbers.join(", "));
        }
    }
    text + "{\n"
}

pub fn print_function(function: &Function<'_>, has_lines: bool) -> Printed {
    let cx = function.op.cx;
    let body = &function.body;
    let name = function.op.symbol_name().map(|name| cx[name].to_str_lossy()).unwrap_or_default();
    let mut writer = Writer::new(function, &name);
    writer.flushes = function.op.to::<llvm::Func>().is_some_and(|op| op.f32_flushing().results);
    writer.has_lines = has_lines;
    writer.reaches_other_blocks = function.callees.iter().any(|callee| cx[callee.name].contains_str("mapa"));
    let mut heading = heading(function, &name);
    let mut tables = Vec::new();
    body.walk(Body::ENTRY, &mut |value| match body.op(value) {
        Op::Table => tables.push(body.number(value)),
        Op::Slot => {
            let number = body.number(value);
            let slot = function.slots[number];
            let _ = writeln!(
                heading,
                "\t.local .align {} .b8 $stack{number}[{}];",
                slot.alignment,
                slot.bytes.max(1)
            );
        }
        op => writer.reaches_other_blocks |= op.has_access() && body.access(value).space == Space::Cluster,
    });
    writer.share_accumulators();
    writer.region(Body::ENTRY, None);
    for ((prefix, ty), count) in REGISTERS.into_iter().zip(writer.register_counts).filter(|row| row.1 > 0) {
        let _ = writeln!(heading, "\t.reg {ty} {prefix}<{}>;", count + 1);
    }
    let externals = function.callees.iter().filter(|callee| callee.kind == CalleeKind::External);
    let version =
        writer.version.max(if function.op.attr("nvvm.blocksareclusters").is_some() { 90 } else { 0 });
    Printed {
        heading: heading + "\n",
        body: writer.text + "}\n",
        files: writer.files,
        tables,
        externals: externals.map(|callee| callee.name).collect(),
        version,
    }
}
