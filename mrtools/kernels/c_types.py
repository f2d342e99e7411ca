"""C types for the annotations of kernels. Type checkers read c_types.pyi instead."""

import cython

u8 = cython.typedef(cython.uchar)
i32 = cython.typedef(cython.int)
i64 = cython.typedef(cython.longlong)
u64 = cython.typedef(cython.ulonglong)
f64 = cython.typedef(cython.double)
Bytes = cython.typedef(cython.uchar[::1])
Int32s = cython.typedef(cython.int[::1])
Int64s = cython.typedef(cython.longlong[::1])
UInt64s = cython.typedef(cython.ulonglong[::1])
Doubles = cython.typedef(cython.double[::1])
ReadOnlyBytes = cython.typedef(cython.const[cython.uchar][::1])
WordBytes = cython.typedef(cython.uchar[8])
VectorBytes = cython.typedef(cython.uchar[16])
