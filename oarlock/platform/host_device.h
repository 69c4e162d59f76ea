#ifndef OARLOCK_PLATFORM_HOST_DEVICE_H_
#define OARLOCK_PLATFORM_HOST_DEVICE_H_

// Marks a function that CPU and CUDA kernels share.
#ifdef __CUDACC__
#define OARLOCK_HOST_DEVICE __host__ __device__
#else
#define OARLOCK_HOST_DEVICE
#endif

#endif  // OARLOCK_PLATFORM_HOST_DEVICE_H_
