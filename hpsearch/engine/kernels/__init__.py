"""The compiled code. Python validates and allocates; these functions only compute.

Element-wise passes are flat and free of branches, so that LLVM vectorizes them.
"""

from numba import njit

# Kernels are called from compiled code only, so the wrappers for Python and C are never built.
_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# Not full fastmath, which would assume away the NaN that tells us of divergence.
kernel = njit(fastmath={"contract"}, **_OPTIONS)

# A sum vectorizes only if its terms may be added in any order.
summing_kernel = njit(fastmath={"contract", "reassoc", "nsz"}, **_OPTIONS)

# Copied into its callers, and never compiled by itself.
inlined = njit(inline="always")
