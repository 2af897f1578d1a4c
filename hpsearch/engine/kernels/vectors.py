"""A vector of floats that lives in registers. Numba has no such type, so this is portable LLVM."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, register_model

from hpsearch.engine.kernels.machine import call_llvm

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# LLVM splits a vector over registers: two with AVX-512 or AVX2, four with NEON.
LANES = 32 if "+avx512f" in _FEATURES else 16

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_LANE_NUMBERS = ir.Constant(ir.VectorType(_INT, LANES), list(range(LANES)))
_FLOAT_ALIGNMENT = 4

TILE = 8  # the side of a square that is transposed in registers


class _VectorType(types.Type):
    pass


Vector = _VectorType(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


@intrinsic
def zeros(typing: Any) -> Any:
    return Vector(), lambda *_: ir.Constant(_FLOATS, None)


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`, with zeros past the end of the row."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, is_whole, mask = _locate_vector(context, builder, signature, args)
        result = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(is_whole) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=_FLOAT_ALIGNMENT), result)
            with part:
                operands = address, _INT(_FLOAT_ALIGNMENT), mask, ir.Constant(_FLOATS, None)
                name = f"llvm.masked.load.v{LANES}f32.p0"
                builder.store(call_llvm(builder, name, _FLOATS, *operands), result)
        return builder.load(result)

    return Vector(matrix, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """`matrix[row, column : column + LANES] = vector`, as far as the row goes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, is_whole, mask = _locate_vector(context, builder, signature, args)
        with builder.if_else(is_whole) as (whole, part):
            with whole:
                builder.store(args[3], address, align=_FLOAT_ALIGNMENT)
            with part:
                operands = args[3], address, _INT(_FLOAT_ALIGNMENT), mask
                call_llvm(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *operands)

    return types.void(matrix, types.intp, types.intp, Vector), generate


@intrinsic
def add_scaled(typing: Any, total: Any, scale: Any, vector: Any) -> Any:
    """`total + scale * vector`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, scale, vector = args
        name = f"llvm.fmuladd.v{LANES}f32"
        return call_llvm(builder, name, _FLOATS, _repeat(builder, scale), vector, total)

    return Vector(Vector, types.float32, Vector), generate


@intrinsic
def transpose_tile(typing: Any, source: Any, row: Any, column: Any, out: Any) -> Any:
    """Write the square of `source` whose corner is `(row, column)` to its place in `source.T`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, row, column, out = args

        def line(matrix: Any, top: Any, left: Any, offset: int) -> Any:
            place = [builder.add(top, top.type(offset)), left]
            array = context.make_array(signature.args[0])(context, builder, matrix)
            address = cgutils.get_item_pointer(context, builder, signature.args[0], array, place)
            return builder.bitcast(address, ir.VectorType(ir.FloatType(), TILE).as_pointer())

        lines = [line(source, row, column, offset) for offset in range(TILE)]
        vectors = [builder.load(address, align=_FLOAT_ALIGNMENT) for address in lines]
        for offset, vector in enumerate(_transposed(builder, vectors)):
            builder.store(vector, line(out, column, row, offset), align=_FLOAT_ALIGNMENT)

    return types.void(source, types.intp, types.intp, source), generate


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Swap the blocks off the diagonal, for blocks of side 1, 2 and 4."""
    vectors = list(vectors)
    for side in (1, 2, 4):
        upper = [TILE + lane - side if lane & side else lane for lane in range(TILE)]
        lower = [TILE + lane if lane & side else lane + side for lane in range(TILE)]
        masks = [ir.Constant(ir.VectorType(_INT, TILE), lanes) for lanes in (upper, lower)]
        for at in (at for at in range(TILE) if not at & side):
            pair = vectors[at], vectors[at + side]
            vectors[at], vectors[at + side] = (builder.shuffle_vector(*pair, m) for m in masks)
    return vectors


def _locate_vector(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any, Any]:
    """The address of `matrix[row, column]`, whether a whole vector fits, and which lanes do."""
    matrix_type, (matrix, row, column) = signature.args[0], args[:3]
    matrix = context.make_array(matrix_type)(context, builder, matrix)
    address = cgutils.get_item_pointer(context, builder, matrix_type, matrix, [row, column])
    room = builder.sub(builder.extract_value(matrix.shape, 1), column)
    is_whole = builder.icmp_signed(">=", room, room.type(LANES))
    mask = builder.icmp_signed("<", _LANE_NUMBERS, _repeat(builder, builder.trunc(room, _INT)))
    return builder.bitcast(address, _FLOATS.as_pointer()), is_whole, mask


def _repeat(builder: Any, scalar: Any) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first_lane = ir.Constant(ir.VectorType(_INT, LANES), None)
    return builder.shuffle_vector(builder.insert_element(blank, scalar, _INT(0)), blank, first_lane)
