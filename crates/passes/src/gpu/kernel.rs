//! The `gpu.func` that a launch becomes, and the `gpu.launch_func` that takes its place.

use lowtide_dialects::gpu::{self, Dimension};
use lowtide_ir::{
    Attr, Body, Builder, Context, Mapping, Module, Name, Op, OpId, Type, Types, Value, ValueId, View,
};

/// The kernel has no name yet. Its arguments stand for `captured`, and it starts with a copy of each op in `repeated`.
pub fn build<'a>(
    launch: gpu::Launch<'_>,
    captured: &[Value<'_>],
    repeated: impl Iterator<Item = Op<'a>>,
) -> Module {
    let cx = launch.cx;
    let mut body = Body::default();
    let mut mapping = Mapping::default();
    let mut builder = Builder { loc: launch.loc(), ..Builder::new(cx, &mut body) };
    let buffers = launch.body().arguments().slice(launch.queries().len()..);
    let arguments: Vec<_> = captured.iter().copied().chain(buffers.iter()).collect();
    let types: Types = arguments.iter().map(|value| value.ty()).collect();
    let (region, entry) = builder.new_region(&[]);
    let buffer_locs =
        launch.body().entry().map_or(&[][..], |old| &old.argument_locs()[launch.queries().len()..]);
    for (&ty, loc) in
        types.iter().zip(captured.iter().map(|_| launch.loc()).chain(buffer_locs.iter().copied()))
    {
        builder.body.add_argument(entry, ty, loc);
    }
    builder.enter(entry);
    mapping
        .values
        .extend(arguments.iter().map(|value| value.id).zip(builder.body.arguments(entry).iter().copied()));

    let queries =
        gpu::LAUNCH_ARGUMENTS.iter().flat_map(|query| Dimension::ALL.iter().map(move |&axis| (query, axis)));
    for (argument, (query, axis)) in launch.queries().iter().zip(queries) {
        if let Some(def) = gpu::AxisQuery::DEFS.iter().find(|def| def.row() == Some(query)) {
            mapping.values.insert(
                argument.id,
                builder.op(def).set(gpu::AxisQuery::SLOT.dimension, axis).result(Type::INDEX),
            );
        }
    }
    for op in repeated {
        builder.clone_op(op, &mut mapping);
    }

    // The copy's first block joins the entry block, and its others follow.
    let copy = builder.clone_region(launch.body(), &mut mapping);
    let blocks: Vec<_> = builder.body.region(cx, copy).blocks().map(|block| block.id).collect();
    for (index, &block) in blocks.iter().enumerate() {
        if let Some(exit) = builder.body.block(cx, block).last().filter(|op| op.is::<gpu::Terminator>()) {
            let loc = exit.loc();
            let exit = exit.id;
            builder.body.unlink_op(exit);
            Builder { block: Some(block), loc, ..Builder::new(cx, builder.body) }
                .op(gpu::Return::def())
                .emit();
        }
        builder.body.unlink_block(block);
        if index > 0 {
            builder.body.append_block(region, block);
        }
    }
    while let Some(op) = builder.body.block(cx, blocks[0]).first().map(|op| op.id) {
        builder.body.unlink_op(op);
        builder.body.insert_op(op, entry, None);
    }

    let mut outer = Body::default();
    let slot = gpu::Func::SLOT;
    let root = Builder { loc: launch.loc(), ..Builder::new(cx, &mut outer) }
        .op(gpu::Func::def())
        .set(slot.function_type, cx.function_type(&types[..captured.len()], &[]))
        .set(slot.workgroup_count, launch.workgroup_count())
        .set_attr(slot.known_grid_size, known_sizes(launch.grid()))
        .set_attr(slot.known_block_size, known_sizes(launch.block_size()))
        .attrs(Some(cx.dict(&[(cx.name(gpu::KERNEL), Attr::UNIT)])))
        .regions(&[region])
        .nested(Some(Box::new(body)))
        .emit();
    Module { body: outer, root }
}

fn known_sizes(sizes: [Value<'_>; 3]) -> Option<Attr> {
    let [x, y, z] = sizes.map(|size| size.constant_int().filter(|size| (1..=i32::MAX.into()).contains(size)));
    Some(sizes[0].cx.dense_array(Type::I32, &[x?, y?, z?]))
}

/// Returns the old token and the new one, if the launch is asynchronous.
pub fn launch_in_place_of(
    cx: &Context,
    body: &mut Body,
    launch: OpId,
    kernel: &[Name],
    arguments: &[ValueId],
) -> Option<(ValueId, ValueId)> {
    let old = body.op(cx, launch);
    // A launch_func has the same operands, with the arguments ahead of the stream.
    let streams = old.group(gpu::Launch::SLOT.stream).ids;
    let leading = &old.operands().ids[..old.operands().len() - streams.len()];
    let operands = [leading, arguments, streams].concat();
    let mut segments = old.segments().to_vec();
    segments.insert(gpu::LaunchFunc::SLOT.arguments.index(), arguments.len() as u32);
    let cooperative = old.prop(gpu::Launch::SLOT.cooperative);
    let results: Types = old.results().types().collect();
    let loc = old.loc();
    let mut builder = Builder { loc, ..Builder::new(cx, body) };
    builder.move_before(launch);
    let new = builder
        .op(gpu::LaunchFunc::def())
        .all_operands(&operands, &segments)
        .set(gpu::LaunchFunc::SLOT.kernel, kernel)
        .set_attr(gpu::LaunchFunc::SLOT.cooperative, cooperative)
        .finish(&results);
    body.unlink_op(launch);
    body.results(launch).first().copied().zip(body.results(new).first().copied())
}
