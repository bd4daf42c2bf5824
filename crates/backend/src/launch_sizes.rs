//! Our own versions of ockl's launch size queries, so that a kernel without maths needs no ROCm.
//!
//! From code object version 5 on, the implicit kernel arguments start with three i32 counts of whole
//! workgroups, three i16 workgroup sizes and three i16 sizes of a last, partial workgroup.

/// The first code object version with that layout.
pub const FIRST_ABI: u32 = 500;

const QUERIES: [(&str, &str); 3] = [
    (
        "__ockl_get_local_size",
        "%x = call i32 @llvm.amdgcn.workgroup.id.x()
         %y = call i32 @llvm.amdgcn.workgroup.id.y()
         %z = call i32 @llvm.amdgcn.workgroup.id.z()
         %is_x = icmp eq i32 %axis, 0
         %is_y = icmp eq i32 %axis, 1
         %y_or_z = select i1 %is_y, i32 %y, i32 %z
         %id = select i1 %is_x, i32 %x, i32 %y_or_z
         %is_whole = icmp ult i32 %id, %count
         %answer = select i1 %is_whole, i32 %size, i32 %rest",
    ),
    (
        "__ockl_get_num_groups",
        "%has_rest = icmp ne i32 %rest, 0
         %partial = zext i1 %has_rest to i32
         %answer = add i32 %count, %partial",
    ),
    (
        "__ockl_get_global_size",
        "%whole = mul i32 %count, %size
         %answer = add i32 %whole, %rest",
    ),
];

pub fn defines(name: &str) -> bool {
    QUERIES.iter().any(|(query, _)| *query == name)
}

/// A module with the queries that `is_called` selects.
pub fn module(is_called: impl Fn(&str) -> bool) -> String {
    let define = |(name, answer): &(&str, &str)| {
        format!(
            "define i64 @{name}(i32 %axis) alwaysinline nounwind willreturn memory(none) {{
               %arguments = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
               %exists = icmp ult i32 %axis, 3
               %at = select i1 %exists, i32 %axis, i32 0
               %count_at = getelementptr inbounds i32, ptr addrspace(4) %arguments, i32 %at
               %short_at = getelementptr inbounds i16, ptr addrspace(4) %arguments, i32 %at
               %size_at = getelementptr inbounds i8, ptr addrspace(4) %short_at, i64 12
               %rest_at = getelementptr inbounds i8, ptr addrspace(4) %short_at, i64 18
               %count = load i32, ptr addrspace(4) %count_at, align 4
               %short_size = load i16, ptr addrspace(4) %size_at, align 2
               %short_rest = load i16, ptr addrspace(4) %rest_at, align 2
               %size = zext i16 %short_size to i32
               %rest = zext i16 %short_rest to i32
               {answer}
               %narrow = select i1 %exists, i32 %answer, i32 1
               %result = zext i32 %narrow to i64
               ret i64 %result
             }}\n"
        )
    };
    QUERIES.iter().filter(|(name, _)| is_called(name)).map(define).collect()
}
