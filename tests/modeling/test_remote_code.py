"""A checkpoint's code runs on Python 3.10, as transformers does, though the toolkit needs 3.11."""

import ast

from clinvqa.configuration.export import remote_code

# What the standard library gained in 3.11, as far as such code might reach for it.
NEW_NAMES = {
    "asyncio": "TaskGroup timeout",
    "contextlib": "chdir",
    "datetime": "UTC",
    "enum": "EnumCheck ReprEnum StrEnum member nonmember verify",
    "hashlib": "file_digest",
    "logging": "getLevelNamesMapping",
    "math": "cbrt exp2",
    "operator": "call",
    "re": "NOFLAG",
    "tomllib": "load loads",
    "typing": "LiteralString Never NotRequired Required Self TypeVarTuple Unpack assert_never assert_type",
}


def qualified_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield f"{node.value.id}.{node.attr}"


def test_a_checkpoints_code_uses_nothing_that_python_3_10_lacks():
    new = {f"{module}.{name}" for module, names in NEW_NAMES.items() for name in names.split()}
    for file, code in remote_code().items():
        assert new.isdisjoint(qualified_names(ast.parse(code, feature_version=(3, 10)))), file
