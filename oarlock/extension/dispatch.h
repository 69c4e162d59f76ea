// Paddle's macros that call a lambda with `data_t` as the C++ type of a dtype.

#ifndef OARLOCK_EXTENSION_DISPATCH_H_
#define OARLOCK_EXTENSION_DISPATCH_H_

#include "oarlock/extension/checks.h"
#include "oarlock/extension/types.h"

#define PD_DISPATCH_FLOATING_TYPES(dtype, name, ...) \
  OARLOCK_INTERNAL_SWITCH(dtype, name, OARLOCK_INTERNAL_FLOATS(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_HALF_TYPES(dtype, name, ...)  \
  OARLOCK_INTERNAL_SWITCH(dtype, name,                         \
                          OARLOCK_INTERNAL_FLOATS(__VA_ARGS__) \
                              OARLOCK_INTERNAL_HALF(__VA_ARGS__))
#define PD_DISPATCH_INTEGRAL_TYPES(dtype, name, ...) \
  OARLOCK_INTERNAL_SWITCH(dtype, name, OARLOCK_INTERNAL_INTEGERS(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(dtype, name, ...) \
  OARLOCK_INTERNAL_SWITCH(dtype, name,                            \
                          OARLOCK_INTERNAL_FLOATS(__VA_ARGS__)    \
                              OARLOCK_INTERNAL_INTEGERS(__VA_ARGS__))

// No tensor is complex.
#define PD_DISPATCH_COMPLEX_TYPES(dtype, name, ...) \
  OARLOCK_INTERNAL_SWITCH(dtype, name, )
#define PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES PD_DISPATCH_FLOATING_TYPES
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES \
  PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES

#define PD_VISIT_FLOATING_TYPES PD_DISPATCH_FLOATING_TYPES
#define PD_VISIT_FLOATING_AND_HALF_TYPES PD_DISPATCH_FLOATING_AND_HALF_TYPES
#define PD_VISIT_INTEGRAL_TYPES PD_DISPATCH_INTEGRAL_TYPES
#define PD_VISIT_COMPLEX_TYPES PD_DISPATCH_COMPLEX_TYPES
#define PD_VISIT_FLOATING_AND_INTEGRAL_TYPES \
  PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES
#define PD_VISIT_FLOATING_AND_COMPLEX_TYPES \
  PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES
#define PD_VISIT_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES \
  PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES

// Operators build dispatch macros of their own from these two.
#define PD_PRIVATE_CASE_TYPE_USING_HINT(name, dtype, Type, Alias, ...) \
  case dtype: {                                                        \
    using Alias [[maybe_unused]] = Type;                               \
    __VA_ARGS__();                                                     \
    break;                                                             \
  }
#define PD_PRIVATE_CASE_TYPE(name, dtype, Type, ...) \
  PD_PRIVATE_CASE_TYPE_USING_HINT(name, dtype, Type, data_t, __VA_ARGS__)

#define OARLOCK_INTERNAL_SWITCH(dtype, name, ...)                  \
  [&] {                                                            \
    const ::oarlock::extension::DataType oarlock_dtype = dtype;    \
    switch (oarlock_dtype) {                                       \
      __VA_ARGS__                                                  \
      default:                                                     \
        PD_THROW(#name " is not implemented for ", oarlock_dtype); \
    }                                                              \
  }()
#define OARLOCK_INTERNAL_WHEN(dtype, Type, ...)                       \
  PD_PRIVATE_CASE_TYPE(, ::oarlock::extension::DataType::dtype, Type, \
                       __VA_ARGS__)
#define OARLOCK_INTERNAL_FLOATS(...)                 \
  OARLOCK_INTERNAL_WHEN(FLOAT32, float, __VA_ARGS__) \
  OARLOCK_INTERNAL_WHEN(FLOAT64, double, __VA_ARGS__)
#define OARLOCK_INTERNAL_HALF(...) \
  OARLOCK_INTERNAL_WHEN(FLOAT16, ::oarlock::float16, __VA_ARGS__)
#define OARLOCK_INTERNAL_INTEGERS(...)               \
  OARLOCK_INTERNAL_WHEN(INT8, int8_t, __VA_ARGS__)   \
  OARLOCK_INTERNAL_WHEN(UINT8, uint8_t, __VA_ARGS__) \
  OARLOCK_INTERNAL_WHEN(INT16, int16_t, __VA_ARGS__) \
  OARLOCK_INTERNAL_WHEN(INT32, int32_t, __VA_ARGS__) \
  OARLOCK_INTERNAL_WHEN(INT64, int64_t, __VA_ARGS__)

#endif  // OARLOCK_EXTENSION_DISPATCH_H_
