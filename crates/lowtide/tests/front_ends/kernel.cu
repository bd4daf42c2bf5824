// For CUDA and for HIP, with no header of either.
#ifdef __HIP__
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#define THREADS __builtin_amdgcn_workgroup_size_x()
#define FENCE(order) __builtin_amdgcn_fence(order, "workgroup", "local")
#define BARRIER() FENCE(__ATOMIC_RELEASE), __builtin_amdgcn_s_barrier(), FENCE(__ATOMIC_ACQUIRE)
#define BOUNDS amdgpu_flat_work_group_size(1, 128)
#else
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define BLOCK __nvvm_read_ptx_sreg_ctaid_x()
#define THREADS __nvvm_read_ptx_sreg_ntid_x()
#define BARRIER() __syncthreads()
#define BOUNDS launch_bounds(128)
#endif

extern "C" __attribute__((global, BOUNDS)) void mirror(float *values, float scale) {
  __attribute__((shared)) float tile[128];
  float *own = values + BLOCK * THREADS + THREAD;
  tile[THREAD] = *own * scale;
  BARRIER();
  *own = tile[THREADS - 1 - THREAD];
}
