//! Host code for `gpu.binary` and `gpu.launch_func`, as calls of the `mgpu` functions in MLIR's runtime wrappers.

use cranelift_entity::EntityRef;
use lowtide_dialects::gpu::{Binary, LaunchFunc, Object, ObjectFormat};
use lowtide_ir::{Context, Name, Op, Result, Type, Types, Value, bail};
use lowtide_targets::llvm::{self, Blank, StructForm, StructType};

use super::constants::Constant;
use super::writer::{Operand, Quoted, Symbol, Typed, Writer};
use super::{Translation, rules};

/// Where the functions that load and unload binaries stand among the program's constructors.
pub const PRIORITY: i64 = 123;

pub(super) static TRANSLATION: Translation = Translation {
    instructions: &[rules![LaunchFunc => launch]],
    top_level: rules![Binary => embed],
    ..Translation::EMPTY
};

/// The name of something that belongs to a binary, such as `kernels_load`.
pub fn derived(cx: &Context, binary: Name, suffix: &[u8]) -> Name {
    cx.name([&cx[binary], &b"_"[..], suffix].concat())
}

fn selected_object(op: Binary<'_>) -> Result<Object<'_>> {
    let cx = op.cx;
    let choice = op.handler().and_then(|handler| handler.target());
    let mut objects = op.objects().iter().filter_map(|&object| Object::of(cx, object));
    let found = match choice.map(|choice| (choice, choice.as_int(cx))) {
        Some((target, None)) => objects.rfind(|object| object.target() == target),
        Some((_, Some(index))) => objects.nth(index as usize),
        None => objects.next(),
    };
    found.ok_or_else(|| op.error("selects an object that it does not have"))
}

fn embed<'a>(w: &mut Writer<'a>, op: Binary<'a>) -> Result<()> {
    let cx = op.cx;
    let object = selected_object(op)?;
    let names =
        ["binary", "module", "load", "unload"].map(|part| derived(cx, op.sym_name(), part.as_bytes()));
    if let Some(&taken) = names.iter().find(|&&name| w.module.symbols.get(name).is_some()) {
        bail!(op, "needs the name '@{}', which is taken", &cx[taken]);
    }
    let [binary, module, load, unload] = names.map(Symbol);
    let property =
        |name: &str| object.properties()?.iter().find(|entry| cx[entry.0] == name).map(|entry| entry.1);
    let is_text = object.format() == ObjectFormat::Assembly;
    let bytes = [&cx[object.bytes()], &b"\0"[..usize::from(is_text)]].concat();
    let section =
        property("section").and_then(|name| name.as_str(cx)).map(|name| (", section ", Quoted(name)));
    emit!(
        w,
        binary,
        " = internal constant [",
        bytes.len() as u64,
        " x i8] c",
        Quoted(&bytes),
        section,
        ", align 8\n"
    );
    emit!(w, module, " = internal global ptr null\n");

    let (loader, ty, number) = match is_text {
        true => (
            "mgpuModuleLoadJIT",
            Type::I32,
            property("O").and_then(|level| level.as_int(cx)).unwrap_or_default(),
        ),
        false => ("mgpuModuleLoad", Type::I64, bytes.len() as i64),
    };
    let opening = "() section \".text.startup\" {\n  %1 = ";
    w.declare(loader, |w| emit!(w, "ptr @", loader, "(ptr, ", ty, ")"));
    w.declare("mgpuModuleUnload", |w| emit!(w, "void @mgpuModuleUnload(ptr)"));
    emit!(
        w,
        "\ndefine internal void ",
        load,
        opening,
        "call ptr @",
        loader,
        "(ptr ",
        binary,
        ", ",
        ty,
        " ",
        number,
        ")\n"
    );
    emit!(w, "  store ptr %1, ptr ", module, ", align 8\n  ret void\n}\n");
    emit!(w, "\ndefine internal void ", unload, opening, "load ptr, ptr ", module, ", align 8\n");
    emit!(w, "  call void @mgpuModuleUnload(ptr %1)\n  ret void\n}\n\n");
    Ok(())
}

/// Calls a runtime function, which returns a pointer if it returns anything.
fn call(w: &mut Writer<'_>, op: Op<'_>, name: &str, has_result: bool, arguments: &[Typed]) -> Typed {
    let result_type = if has_result { "ptr" } else { "void" };
    w.declare(name, |w| {
        emit!(w, result_type, " @", name, "(");
        w.list(arguments, |w, argument| w.ty(argument.0));
        emit!(w, ")");
    });
    let result = if has_result { w.start() } else { Operand::Blank(Blank::Poison) };
    emit!(w, (!has_result).then_some("  "), "call ", result_type, " @", name, "(");
    w.list(arguments, |w, &argument| emit!(w, argument));
    emit!(w, ")");
    w.end_plain(op);
    Typed(llvm::pointer(op.cx, 0), result)
}

/// Stores the kernel's arguments, and gives an array of their addresses.
fn pack_arguments(w: &mut Writer<'_>, op: LaunchFunc<'_>) -> Typed {
    let cx = op.cx;
    let layout = &w.module.layout;
    let pointer = llvm::pointer(op.cx, 0);
    let fields: Types = op.arguments().types().collect();
    let name =
        w.flow.function.map(|function| derived(cx, function, format!("launch.{}", op.id.index()).as_bytes()));
    let ty = StructType { name, form: StructForm::Plain, fields: &fields }.intern(cx);
    let line = |w: &mut Writer<'_>, write: &dyn Fn(&mut Writer<'_>)| {
        let result = Typed(pointer, w.start());
        write(w);
        w.end_plain(*op);
        result
    };
    let values = line(w, &|w| {
        emit!(w, "alloca ", ty, layout.preferred_alignment(cx, ty).map(|bytes| (", align ", bytes)))
    });
    let addresses = line(w, &|w| emit!(w, "alloca ptr, i64 ", fields.len() as u64, ", align 8"));
    let store = |w: &mut Writer<'_>, value: Typed, address: Typed| {
        emit!(
            w,
            "  store ",
            value,
            ", ",
            address,
            layout.alignment(cx, value.0).map(|bytes| (", align ", bytes))
        );
        w.end_plain(*op);
    };
    for (argument, index) in op.arguments().iter().zip(0u32..) {
        let field =
            line(w, &|w| emit!(w, "getelementptr inbounds nuw ", ty, ", ", values, ", i32 0, i32 ", index));
        store(w, w.get(argument), field);
        let entry = line(w, &|w| emit!(w, "getelementptr ptr, ", addresses, ", i32 ", index));
        store(w, field, entry);
    }
    addresses
}

fn launch<'a>(w: &mut Writer<'a>, op: LaunchFunc<'a>) -> Result<()> {
    let cx = op.cx;
    let pointer = llvm::pointer(op.cx, 0);
    if op.cooperative() {
        bail!(op, "is cooperative, and MLIR 22's runtime has no such launch");
    }
    let (&[binary, kernel], None) = (op.kernel(), op.token()) else {
        bail!(op, "must be converted by gpu-to-llvm first")
    };
    if !w.module.symbols.get(binary).is_some_and(Op::is::<Binary>) {
        bail!(op, "launches from '@{}', which is no gpu.binary; run gpu-module-to-binary first", &cx[binary]);
    }
    let arguments = pack_arguments(w, op);
    let module = Typed(pointer, w.start());
    emit!(w, "load ptr, ptr ", Symbol(derived(cx, binary, b"module")), ", align 8");
    w.end_plain(*op);

    let name = derived(cx, derived(cx, binary, &cx[kernel]), b"name");
    let text = [&cx[kernel], &b"\0"[..]].concat();
    let definition = w.capture(|w| {
        emit!(
            w,
            "\n",
            Symbol(name),
            " = private unnamed_addr constant [",
            text.len() as u64,
            " x i8] c",
            Quoted(&text),
            ", align 1\n"
        );
    });
    w.requests.additions.push((name, definition));
    let name = Typed(pointer, w.add(Constant::Address(name), 1));
    let function = call(w, *op, "mgpuModuleGetFunction", true, &[module, name]);
    let stream = op
        .stream()
        .map(|stream| w.get(stream))
        .unwrap_or_else(|| call(w, *op, "mgpuStreamCreate", true, &[]));

    let sizes = op.cluster().into_iter().flatten().chain(op.grid()).chain(op.block_size());
    let widened = sizes.map(|size: Value<'_>| Typed(Type::I64, w.convert(*op, w.get(size), Type::I64)));
    let mut all: Vec<_> = [function].into_iter().chain(widened).collect();
    let shared = op.shared_bytes().map_or(Typed(Type::I32, Operand::Bits(0)), |bytes| w.get(bytes));
    all.extend([shared, stream, arguments, Typed(pointer, Operand::Blank(Blank::Zero))]);
    if op.cluster().is_none() {
        all.push(Typed(Type::I64, Operand::Bits(op.arguments().len() as u64)));
    }
    call(
        w,
        *op,
        if op.cluster().is_some() { "mgpuLaunchClusterKernel" } else { "mgpuLaunchKernel" },
        false,
        &all,
    );
    if op.stream().is_none() {
        call(w, *op, "mgpuStreamSynchronize", false, &[stream]);
        call(w, *op, "mgpuStreamDestroy", false, &[stream]);
    }
    Ok(())
}
