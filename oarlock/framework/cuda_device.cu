#include "oarlock/framework/op_registry.h"

REGISTER_DEVICE(oarlock::CUDADeviceContext);
