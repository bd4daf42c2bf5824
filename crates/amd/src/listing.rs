//! A module as assembly, from which LLVM's assembler makes the same code.

use std::fmt::Write;

use lowtide_ir::{BStr, Context};
use lowtide_targets::llvm::Linkage;
use rmpv::Value;

use crate::isa::{self, Names};
use crate::machine::{Inst, Symbol, issues};
use crate::{Kernel, Target, Variable, descriptor, metadata, object};

fn quoted(text: &[u8]) -> String {
    let escaped = text.iter().map(|&byte| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn symbol(name: &BStr) -> String {
    let is_plain = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
        && !name.first().is_none_or(u8::is_ascii_digit);
    if is_plain {
        name.to_string()
    } else {
        format!("\"{}\"", name.to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    }
}

impl Names for (usize, &Kernel<'_>) {
    fn label(&self, block: u32) -> String {
        format!(".LBB{}_{block}", self.0)
    }

    fn symbol(&self, own: Symbol) -> String {
        symbol(self.1.symbol_name(own).as_ref())
    }
}

fn code(
    text: &mut String,
    number: usize,
    kernel: &Kernel<'_>,
    files: &mut Vec<lowtide_ir::Name>,
) -> std::fmt::Result {
    let name = symbol(kernel.name());
    let family = kernel.code.family;
    writeln!(
        text,
        "\t.text\n\t.protected\t{name}\n\t.globl\t{name}\n\t.p2align\t{}\n\t.type\t{name},@function\n{name}:",
        object::KERNEL_ALIGNMENT.ilog2()
    )?;
    let targets: rustc_hash::FxHashSet<_> = kernel.code.insts().filter_map(Inst::target).collect();
    let mut lines = kernel.lines.iter().peekable();
    let mut offset = 0;
    for (block, own) in kernel.code.blocks.iter().enumerate() {
        if targets.contains(&block) {
            writeln!(text, "{}:", (number, kernel).label(block as u32))?;
        }
        for (_, issue) in issues(&own.insts) {
            if let Some((_, position)) = lines.next_if(|line| line.0 as usize == offset) {
                if !files.contains(&position.file) {
                    files.push(position.file);
                    writeln!(
                        text,
                        "\t.file\t{} {}",
                        files.len(),
                        quoted(&kernel.function.op.cx[position.file])
                    )?;
                }
                let file = files.iter().position(|&file| file == position.file).unwrap_or(0) + 1;
                writeln!(text, "\t.loc\t{file} {} {}", position.line, position.column)?;
            }
            writeln!(text, "\t{}", isa::print(issue, family, &(number, kernel)))?;
            offset += isa::size(issue, family);
        }
    }
    writeln!(text, ".Lfunc_end{number}:\n\t.size\t{name}, .Lfunc_end{number}-{name}")
}

fn variable(text: &mut String, cx: &Context, variable: &Variable) -> std::fmt::Result {
    let name = symbol(variable.name.as_ref());
    writeln!(
        text,
        "\t.section\t{}\n\t.type\t{name},@object",
        if variable.is_constant { ".rodata" } else { ".data" }
    )?;
    if !variable.linkage.is_local() {
        writeln!(
            text,
            "\t.protected\t{name}\n\t{}\t{name}",
            if variable.linkage == Linkage::External { ".globl" } else { ".weak" }
        )?;
    }
    writeln!(text, "\t.p2align\t{}\n{name}:", variable.alignment.ilog2())?;
    let mut pointers: Vec<_> =
        variable.data.pointers.iter().map(|pointer| (pointer.offset, Some(pointer))).collect();
    pointers.sort_by_key(|pointer| pointer.0);
    let mut done = 0;
    for (offset, pointer) in pointers.into_iter().chain([(variable.size, None)]) {
        let bytes = variable
            .data
            .bytes
            .get(done as usize..variable.data.bytes.len().min(offset as usize))
            .unwrap_or_default();
        bytes.chunks(32).try_for_each(|line| writeln!(text, "\t.ascii\t{}", quoted(line)))?;
        Some(offset.saturating_sub(done + bytes.len() as u64))
            .filter(|&zeros| zeros > 0)
            .iter()
            .try_for_each(|zeros| writeln!(text, "\t.zero\t{zeros}"))?;
        pointer.iter().try_for_each(|pointer| {
            writeln!(text, "\t.quad\t{}{:+}", symbol(&cx[pointer.symbol]), pointer.addend)
        })?;
        done = offset + 8;
    }
    writeln!(text, "\t.size\t{name}, {}", variable.size)
}

/// In YAML, after the key or the dash that it belongs to.
fn yaml(text: &mut String, value: &Value, indent: usize, is_item: bool) -> std::fmt::Result {
    match value {
        Value::Map(entries) => entries.iter().enumerate().try_for_each(|(position, (key, value))| {
            let start = if position == 0 && is_item { " ".into() } else { format!("\n{:indent$}", "") };
            write!(text, "{start}{}:", key.as_str().unwrap_or_default())?;
            yaml(text, value, indent + 2, false)
        }),
        Value::Array(items) if !items.is_empty() => items.iter().try_for_each(|item| {
            write!(text, "\n{:indent$}-", "")?;
            yaml(text, item, indent + 2, true)
        }),
        Value::String(own) => match own.as_str().unwrap_or_default() {
            // The assembler would read some short names as truth values.
            plain
                if plain.len() > 5
                    && plain.starts_with(|c: char| c.is_ascii_alphabetic())
                    && plain.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) =>
            {
                write!(text, " {plain}")
            }
            other => write!(
                text,
                " !str \"{}\"",
                other
                    .chars()
                    .map(|c| if c.is_control() || "\"\\".contains(c) {
                        format!("\\x{:02x}", c as u32)
                    } else {
                        c.into()
                    })
                    .collect::<String>()
            ),
        },
        other => write!(text, " {other}"),
    }
}

pub fn listing(cx: &Context, kernels: &[Kernel<'_>], variables: &[Variable], target: &Target) -> String {
    let mut text = String::new();
    let mut write = || {
        writeln!(
            text,
            "\t.amdgcn_target \"{}\"\n\t.amdhsa_code_object_version {}",
            target.id(),
            target.version / 100
        )?;
        variables.iter().try_for_each(|own| variable(&mut text, cx, own))?;
        let mut files = Vec::new();
        for (number, kernel) in kernels.iter().enumerate() {
            code(&mut text, number, kernel, &mut files)?;
            writeln!(text, "\t.section\t.rodata\n\t.p2align\t6\n\t.amdhsa_kernel {}", symbol(kernel.name()))?;
            descriptor::fields(kernel, target)
                .iter()
                .try_for_each(|field| writeln!(text, "\t\t.amdhsa_{} {}", field.name, field.value))?;
            writeln!(text, "\t.end_amdhsa_kernel")?;
        }
        let (word, alignment, more) = object::ending(target.family);
        write!(
            text,
            "\t.text\n\t.p2alignl {}, {word:#x}\n\t.fill {}, 4, {word:#x}\n\t.amdgpu_metadata\n---",
            alignment.ilog2(),
            more / 4
        )?;
        yaml(&mut text, &metadata::metadata(kernels, target), 0, false)?;
        writeln!(text, "\n...\n\t.end_amdgpu_metadata")
    };
    write().expect("a string takes any text");
    text
}
