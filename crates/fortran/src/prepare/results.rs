//! A function that returns an array is given the address of the result as its last argument.

use lowtide_dialects::gpu;
use lowtide_ir::{Body, Builder, Context, OpId, RegionId};
use lowtide_passes::ops_in;

use crate::fir::{self, types};

/// Changes the functions and the calls that are directly in `regions`.
pub fn pass_arrays_by_address(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    for id in ops_in(cx, body, regions) {
        _ = change_function(cx, body, id).or_else(|| change_call(cx, body, id));
    }
}

fn change_function(cx: &Context, members: &mut Body, id: OpId) -> Option<()> {
    let function = members.op(cx, id).to::<gpu::Func>()?;
    let [array] = function.signature().results[..] else { return None };
    let address = types::is_array(cx, array).then(|| types::reference(cx, array))?;
    let signature = cx.function_type(&[&function.signature().inputs[..], &[address]].concat(), &[]);
    let ends = function.body().blocks().filter_map(|block| block.last()?.to::<gpu::Return>());
    let variable_of = |end: gpu::Return<'_>| {
        let variable = fir::origin(end.values().at(0).defined_by::<fir::Load>()?.address());
        variable.defined_by::<fir::Allocation>().map(|_| (end.id, variable.id))
    };
    let ends: Vec<_> = ends.map(variable_of).collect::<Option<_>>()?;
    let entry = function.body().entry()?.id;
    let loc = function.loc();

    members.set_prop(id, gpu::Func::SLOT.function_type, Some(cx.type_attr(signature)));
    members.set_prop(id, gpu::Func::SLOT.arg_attrs, None);
    let body = members.nested_mut(id)?;
    let result = body.add_argument(entry, address, loc);
    ends.iter().for_each(|&(end, _)| body.set_operands(end, &[], &[]));
    body.replace_uses(|value| if ends.iter().any(|end| end.1 == value) { result } else { value });
    Some(())
}

fn change_call(cx: &Context, body: &mut Body, id: OpId) -> Option<()> {
    let save =
        body.op(cx, id).to::<fir::SaveResult>().filter(|save| types::is_array(cx, save.value().ty()))?;
    let call = save.value().defined_by::<fir::Call>().filter(|call| call.values().len() == 1)?;
    let old = call.id;
    let props = call.props().to_vec();
    let arguments = [call.arguments().ids, &[save.address().id]].concat();
    let mut b = Builder { loc: call.loc(), ..Builder::new(cx, body) };
    b.move_before(id);
    b.op(fir::Call::def()).operands(&arguments).props(&props).emit();
    [old, id].into_iter().for_each(|op| body.unlink_op(op));
    Some(())
}
