"""The compiled code. Python validates and allocates; these functions only compute.

Element-wise passes are flat and free of branches, so that LLVM vectorises them.
"""

from numba import njit

# Not full fastmath, which would assume away the NaN that tells us of divergence.
kernel = njit(error_model="numpy", fastmath={"contract"})

# A sum vectorises only if its terms may be added in any order.
summing_kernel = njit(error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
