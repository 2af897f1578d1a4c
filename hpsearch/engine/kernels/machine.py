"""The few machine operations that Numba lacks."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

_INT = ir.IntType(32)


@intrinsic
def float_from_bits(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.FloatType())

    return types.float32(types.int32), generate


@intrinsic
def change_float_mode(typing: Any, keep: Any, add: Any) -> Any:
    """Set x86's MXCSR register to `old & keep | add`, and return the old value. Elsewhere there is
    nothing to do: Arm handles denormals at full speed."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return _INT(0)
        slot = cgutils.alloca_once(builder, _INT)
        address = builder.bitcast(slot, cgutils.voidptr_t)
        call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), address)
        old = builder.load(slot)
        builder.store(builder.or_(builder.and_(old, args[0]), args[1]), slot)
        call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
        return old

    return types.int32(types.int32, types.int32), generate


@intrinsic
def borrow(typing: Any, value: Any) -> Any:
    """The same tuple, whose arrays own nothing. Views of them then skip the atomic reference
    counting that would cost a small network most of its time. The caller keeps `value` alive."""

    def disown(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
        if isinstance(numba_type, types.Array):
            owner = context.data_model_manager[numba_type].get_field_position("meminfo")
            return builder.insert_value(value, value.type.elements[owner](None), owner)
        if isinstance(numba_type, types.BaseTuple):
            for index, member_type in enumerate(numba_type):
                member = disown(context, builder, member_type, builder.extract_value(value, index))
                value = builder.insert_value(value, member, index)
        return value

    return value(value), lambda context, builder, _, args: disown(context, builder, value, args[0])


@intrinsic
def as_vector(typing: Any, array: Any, start: Any, size: Any) -> Any:
    """`array.ravel()[start : start + size]`, without the checks that slicing would compile."""
    return types.Array(array.dtype, 1, "C")(array, types.intp, types.intp), _generate_view


@intrinsic
def as_matrix(typing: Any, array: Any, start: Any, n_rows: Any, n_columns: Any) -> Any:
    """Like `as_vector`, and reshaped. Numba's `reshape` would call into its C library."""
    return types.Array(array.dtype, 2, "C")(array, *[types.intp] * 3), _generate_view


def _generate_view(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, start, *shape = args
    source = context.make_array(signature.args[0])(context, builder, array)
    view = context.make_array(signature.return_type)(context, builder)
    strides = [*(builder.mul(size, source.itemsize) for size in shape[1:]), source.itemsize]
    data = builder.gep(source.data, [start])
    populate_array(view, data, shape, strides, source.itemsize, meminfo=None)
    return view._getvalue()


def call_llvm(builder: Any, name: str, result_type: Any, *operands: Any) -> Any:
    function_type = ir.FunctionType(result_type, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, operands)
