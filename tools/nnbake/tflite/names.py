"""The schema's numbers for operators and types, by name."""

from ai_edge_litert import schema_py_generated as schema


def members(enumeration: type) -> dict[str, int]:
    return {name: number for name, number in vars(enumeration).items() if not name.startswith("_")}


OPERATOR_CODES = members(schema.BuiltinOperator)
OPERATOR_NAMES = {code: name for name, code in OPERATOR_CODES.items()}
TYPE_CODES = {name.lower(): code for name, code in members(schema.TensorType).items()}
TYPE_NAMES = {code: name for name, code in TYPE_CODES.items()}
