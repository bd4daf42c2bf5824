//! LLVM IR has been through a compiler for one target already, and may have been optimised for its data layout.

use lowtide_ir::{Attr, Builder, ByteSlice, Context, Module, Op, Result, Type, ensure};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;

use super::MadeFor;
use lowtide_codegen::{is_kernel, own_features};

pub fn made_for(module: Op<'_>) -> Result<MadeFor> {
    let cx = module.cx;
    let text = |name| module.attr(name).and_then(|text| text.as_str(cx)).unwrap_or_default().to_str_lossy();
    let triple = text("llvm.target_triple");
    let architecture = triple.split('-').next().unwrap_or_default();
    // From LLVM 23 on, the triple names the chip: amdgpu9.42 is gfx942.
    let version = architecture.strip_prefix("amdgpu");
    let vendor = match architecture {
        "" => None,
        "nvptx64" => Some(Vendor::Nvidia),
        _ if architecture == "amdgcn" || version.is_some() => Some(Vendor::Amd),
        _ => {
            let error =
                module.loc().error(format_args!("this is code for '{triple}', not for amdgcn or nvptx64"));
            return Err(error.note("clang gives device code with --cuda-device-only"));
        }
    };
    let functions =
        || module.children().filter_map(Op::to::<llvm::Func>).filter(|function| !function.body().is_empty());
    let cpu = functions().find_map(|function| function.target_cpu()).map(|name| cx[name].to_string());
    let chip = cpu
        .or(version.map(|version| format!("gfx{}", version.replace('.', ""))))
        .and_then(|name| Chip::named(&name));
    let features = functions().flat_map(own_features).flat_map(|list| list.split_str(","));
    let lanes =
        features.filter_map(|feature| feature.strip_prefix(b"+wavefrontsize")?.to_str().ok()?.parse().ok());
    Ok(MadeFor {
        vendor,
        chip,
        wave_size: lanes.max().or(chip.map(|chip| chip.wave_size)),
        shared_bytes: 0,
        is_ptx: false,
        narrow_spaces: narrow_spaces(&text("llvm.data_layout")).collect(),
    })
}

/// The address spaces of entries such as `p3:32:32`.
fn narrow_spaces(layout: &str) -> impl Iterator<Item = u32> {
    layout.split('-').filter_map(|entry| {
        let (space, sizes) = entry.strip_prefix('p')?.split_once(':')?;
        (sizes.split(':').next() == Some("32")).then(|| space.parse().unwrap_or(0))
    })
}

/// Triton gives NVIDIA's shared memory pointers of 32 bits, where ours have 64. Offsets in its code count on that,
/// so such a pointer goes to and from memory as an `i32`.
pub fn keep_pointers_narrow(cx: &Context, module: &mut Module, spaces: &[u32], chip: &Chip) -> Result<()> {
    let ours: Vec<_> = narrow_spaces(chip.vendor.data_layout()).collect();
    let spaces: Vec<_> = spaces.iter().copied().filter(|space| !ours.contains(space)).collect();
    if spaces.is_empty() {
        return Ok(());
    }
    let is_narrow =
        |ty: Type| llvm::address_space(cx, ty.element(cx)).is_some_and(|space| spaces.contains(&space));
    let mut accesses = Vec::new();
    for member in module.op(cx).children() {
        let parameters = member
            .to()
            .filter(|_| is_kernel(member))
            .map_or(&[][..], |kernel: llvm::Func<'_>| kernel.signature().parameters);
        let variable = member.to().map(llvm::Global::ty);
        parameters.iter().copied().chain(variable).try_for_each(|ty| refuse(member, ty, &is_narrow))?;
        for op in member.children() {
            let moved = op
                .to()
                .map(|load: llvm::Load<'_>| load.result().ty())
                .or(op.to().map(|store: llvm::Store<'_>| store.value().ty()));
            let is_atomic = op.is::<llvm::AtomicRmw>() || op.is::<llvm::CmpXchg>();
            let exchanged = op.operands().get(1).filter(|_| is_atomic).map(|value| value.ty());
            let indexed = op.to().map(llvm::GetElementPtr::element);
            match moved {
                Some(ty) if is_narrow(ty) => accesses.push((member.id, op.id, ty)),
                _ => moved
                    .or(exchanged)
                    .or(indexed)
                    .into_iter()
                    .try_for_each(|ty| refuse(op, ty, &is_narrow))?,
            }
        }
    }
    let Some(members) = module.body.nested_mut(module.root) else { return Ok(()) };
    for accesses in accesses.chunk_by(|a, b| a.0 == b.0) {
        let Some(body) = members.nested_mut(accesses[0].0) else { continue };
        let mut widened = FxHashMap::default();
        for &(_, id, ty) in accesses {
            let op = body.op(cx, id);
            let loc = op.loc();
            let first = op.operands().at(0).id;
            let props = op.props().to_vec();
            let attrs = op.attr_dict();
            let loaded = op.results().get(0).map(|value| value.id);
            let mut b = Builder { loc, ..Builder::new(cx, body) };
            b.move_before(id);
            let integer = ty.with_element(cx, Type::I32);
            if let Some(loaded) = loaded {
                let bits = b.op(llvm::Load::def()).operand(first).props(&props).attrs(attrs).result(integer);
                widened.insert(loaded, b.op(&llvm::INTTOPTR).operand(bits).result(ty));
                body.unlink_op(id);
            } else {
                let bits = b.op(&llvm::PTRTOINT).operand(first).result(integer);
                body.operands_mut(id)[0] = bits;
            }
        }
        body.replace_uses(|value| widened.get(&value).copied().unwrap_or(value));
    }
    Ok(())
}

fn refuse(op: Op<'_>, ty: Type, is_narrow: &dyn Fn(Type) -> bool) -> Result<()> {
    let cx = op.cx;
    if let Some((_, element)) = llvm::as_array(cx, ty) {
        return refuse(op, element, is_narrow);
    }
    if let Some(structure) = llvm::as_struct(cx, ty) {
        return structure.fields.iter().try_for_each(|&field| refuse(op, field, is_narrow));
    }
    ensure!(
        !is_narrow(ty),
        op.loc(),
        "the data layout gives '{}' 32 bits, which is supported only in a plain load or store",
        ty.show(cx)
    );
    Ok(())
}

/// In LLVM 22, each factor of these shapes of WMMA has a flag before it, to negate it. Later releases have none.
const SIGNED_FACTORS: [&str; 3] = [".16x16x4.f32", ".16x16x32.f16", ".16x16x32.bf16"];

/// Triton calls these intrinsics by name in its MLIR too.
pub fn restore_wmma_flags(cx: &Context, module: &mut Module) {
    let lacks_flags = |call: &llvm::CallIntrinsic<'_>| {
        let shape = cx[call.intrinsic()].strip_prefix(b"llvm.amdgcn.wmma.").unwrap_or_default();
        call.operands().len() == 6 && SIGNED_FACTORS.iter().any(|signed| shape.contains_str(signed))
    };
    let mut calls = Vec::new();
    for function in module.op(cx).children() {
        function.walk(&mut |op| calls.extend(op.to().filter(lacks_flags).map(|call| (function.id, call.id))));
    }
    let Some(members) = module.body.nested_mut(module.root) else { return };
    for (function, call) in calls {
        let Some(body) = members.nested_mut(function) else { continue };
        let mut b = Builder { loc: body.op(cx, call).loc(), ..Builder::new(cx, body) };
        b.move_before(call);
        let no = llvm::Constant::build(&mut b, Type::I1, Attr::FALSE);
        let mut operands = body.operands_mut(call).to_vec();
        operands.insert(0, no);
        operands.insert(2, no);
        body.set_operands(call, &operands, &[operands.len() as u32, 0]);
        body.set_prop(call, llvm::CallIntrinsic::SLOT.arg_attrs, None);
    }
}
