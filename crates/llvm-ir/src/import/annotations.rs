//! Named metadata: the module's flags, and the list in which LLVM 20 and older mark NVIDIA's kernels.

use std::rc::Rc;

use lowtide_ir::{Attr, Builder, Loc, NamedAttr, Result, Type, bail, ensure};
use lowtide_targets::{llvm, nvvm};

use super::Importer;
use super::body::Instruction;
use super::metadata::Node;

/// Lists that follow from the rest of the module, or that change nothing in a GPU's code.
const INERT_LISTS: [&str; 7] = [
    "llvm.dbg.cu",
    "llvm.errno.tbaa",
    "nvvm.annotations",
    "nvvmir.version",
    "opencl.ocl.version",
    "opencl.spir.version",
    "opencl.compiler.options",
];

/// The attribute that three annotations make, and what their names have before the axis.
const SIZES: [(&str, &str); 3] =
    [("nvvm.maxntid", "maxntid"), ("nvvm.reqntid", "reqntid"), ("nvvm.cluster_dim", "cluster_dim_")];

/// The attribute that one annotation makes, and its name.
const COUNTS: [(&str, &str); 4] = [
    ("nvvm.minctasm", "minctasm"),
    ("nvvm.maxnreg", "maxnreg"),
    ("nvvm.cluster_max_blocks", "maxclusterrank"),
    ("nvvm.cluster_max_blocks", "cluster_max_blocks"),
];

fn is_known(key: &str) -> bool {
    let is_size = |start| matches!(key.strip_prefix(start), Some("x" | "y" | "z"));
    matches!(key, "kernel" | "grid_constant" | "align")
        || SIZES.iter().any(|size| is_size(size.1))
        || COUNTS.iter().any(|count| count.1 == key)
}

impl<'t> Importer<'t> {
    fn named_list(&mut self, name: &'t str) -> Result<Vec<(Loc, Rc<[Node<'t>]>)>> {
        let Some(&position) = self.definitions.get(&(b'!', name)) else { return Ok(Vec::new()) };
        let list = self.elsewhere(position, Self::node)?;
        let entry = |item: &Node<'t>| {
            let start = if let Node::Reference(token) = item { self.definition(*token)? } else { position };
            Ok((self.tokens[start.min(self.tokens.len() - 1)].loc, self.items(item)?))
        };
        let items = if let Node::Tuple(items) = list { items } else { Rc::default() };
        items.iter().map(entry).collect()
    }

    pub fn named_metadata(&mut self, b: &mut Builder<'_>, name: &'t str) -> Result<()> {
        let cx = self.cx;
        if name.starts_with(|c: char| c.is_ascii_digit()) || INERT_LISTS.contains(&name) {
            return Ok(());
        }
        let entries = self.named_list(name)?;
        let strings =
            |items: &[Node<'_>]| items.iter().filter_map(|item| item.string(cx)).collect::<Vec<_>>();
        let all_strings: Vec<_> = entries.iter().flat_map(|entry| strings(&entry.1)).collect();
        match name {
            _ if entries.is_empty() => {}
            "llvm.ident" | "llvm.commandline" => {
                all_strings.first().into_iter().for_each(|&text| self.set_module_attr(name, text))
            }
            "llvm.dependent-libraries" => {
                self.set_module_attr("llvm.dependent_libraries", cx.array(&all_strings))
            }
            "llvm.linker.options" => {
                for (_, items) in &entries {
                    let options = Some(cx.array(&strings(items)));
                    b.op(llvm::LinkerOptions::def())
                        .set_attr(llvm::LinkerOptions::SLOT.options, options)
                        .emit();
                }
            }
            "llvm.module.flags" => {
                let flag = |(loc, items): &(Loc, Rc<[Node<'t>]>)| {
                    self.module_flag(items)
                        .ok_or_else(|| loc.error("only a number or a string is supported in a module flag"))
                };
                let flags = entries.iter().map(flag).collect::<Result<Vec<_>>>()?;
                b.op(llvm::ModuleFlags::def()).set(llvm::ModuleFlags::SLOT.flags, &flags).emit();
            }
            _ => bail!(b.loc, "the named metadata '!{name}' is not supported"),
        }
        Ok(())
    }

    fn module_flag(&self, items: &[Node<'t>]) -> Option<Attr> {
        let cx = self.cx;
        let [behavior, key, value] = items else { return None };
        let value = value.string(cx).or(value.number().map(|number| cx.int(Type::I32, number)));
        let behavior = behavior.number().map(|number| cx.int(Type::I64, number));
        self.record(llvm::ModuleFlag::DEF, &[behavior, key.string(cx), value])
    }

    pub fn find_annotations(&mut self) -> Result<()> {
        for (loc, entry) in self.named_list("nvvm.annotations")? {
            let Some((function, pairs)) = entry.split_first() else { continue };
            for pair in pairs.chunks(2) {
                let (Some(function), [Node::String(key), value]) = (function.word(), pair) else {
                    bail!(loc, "expected a symbol, and then names with their values");
                };
                ensure!(is_known(key), loc, "the annotation '{key}' is not supported");
                let listed = self.items(value)?;
                let numbers = value.number().into_iter().chain(listed.iter().filter_map(Node::number));
                self.annotations.entry(function).or_default().extend(numbers.map(|number| (*key, number)));
            }
        }
        Ok(())
    }

    /// Gives a function, and the attributes of its parameters and its result, what the list says of them.
    pub fn annotate(
        &self,
        name: &'t str,
        function: &mut Instruction<'t>,
        parameters: &mut [Vec<NamedAttr>],
        result: &mut Vec<NamedAttr>,
    ) {
        let cx = self.cx;
        let pairs = self.annotations.get(name).map_or(&[][..], Vec::as_slice);
        let value = |key: &str| pairs.iter().find(|pair| pair.0 == key).map(|pair| pair.1);
        if value("kernel") == Some(1) {
            function.set("CConv", llvm::CallingConvention::PtxKernel.attr(cx));
        }
        for (attribute, start) in SIZES {
            let sizes = ["x", "y", "z"].map(|axis| value(&format!("{start}{axis}")));
            if sizes != [None; 3] {
                let sizes = cx.dense_array(Type::I32, &sizes.map(|size| size.unwrap_or(1)));
                function.attrs.push((cx.name(attribute), sizes));
            }
        }
        for (attribute, key) in COUNTS {
            function.attrs.extend(value(key).map(|count| (cx.name(attribute), cx.int(Type::I32, count))));
        }
        let grid_constant = cx.name("nvvm.grid_constant");
        for &(key, number) in pairs {
            // Parameters count from 1, after the result.
            let (position, attribute) = match key {
                "grid_constant" => (number, (grid_constant, Attr::UNIT)),
                "align" => (number >> 16, (cx.name("llvm.alignstack"), cx.int(Type::I64, number & 0xFFFF))),
                _ => continue,
            };
            let attrs = if position == 0 {
                Some(&mut *result)
            } else {
                parameters.get_mut(position.wrapping_sub(1) as usize)
            };
            attrs.into_iter().for_each(|attrs| attrs.push(attribute));
        }
        // The dialect allows the mark only on a function that has its own mark of a kernel.
        if parameters.iter().flatten().any(|attribute| attribute.0 == grid_constant) {
            function.attrs.push((cx.name(nvvm::KERNEL), Attr::UNIT));
        }
    }
}
