/* Memory that the host and the transforms can both reach. Each call gives 0 if it succeeds. */
#include <stdlib.h>

#if defined(WITH_CUDA)
#include <cuda_runtime_api.h>
#define allocate(pointer, bytes) cudaMallocManaged(pointer, bytes, cudaMemAttachGlobal)
#define synchronize() cudaDeviceSynchronize()
#elif defined(WITH_HIP)
#include <hip/hip_runtime_api.h>
#define allocate(pointer, bytes) hipMallocManaged(pointer, bytes, hipMemAttachGlobal)
#define synchronize() hipDeviceSynchronize()
#else
#define allocate(pointer, bytes) (setenv("FFTUNE_BACKEND", "cpu", 1) || !(*pointer = malloc(bytes)))
#define synchronize() 0
#endif
