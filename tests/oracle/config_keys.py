"""Compares clawherd's config schema with the gateway's."""

from desired_state.errors import InvalidConfig, dotted
from desired_state.schema import Document, Sandbox
from desired_state.shapes import shape
from desired_state.validation import validate
from tests.oracle.compare import Difference

_TEXT = "/x:/x"  # good as a bind too
_PLAIN = {"string": [_TEXT], "boolean": [True, False], "null": [None], "object": [{}], "array": [[]]}


def _samples(schema):
    """Each key that clawherd reads or that lies beside one, with a value of each form that the gateway takes."""

    def visit(node, path):
        while "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] if node["$ref"] != "#" else schema
        for option in (*node.get("anyOf", []), *node.get("oneOf", []), *node.get("allOf", [])):
            yield from visit(option, path)
        yield from ((path, value) for value in _values(node))
        ours = shape(Document).at(path)
        children = dict(node.get("properties", {}))
        if ours.values:
            children["main"] = node.get("additionalProperties")
        if ours.items:
            children[0] = node.get("items")
        for key, child in children.items() if ours.keys or ours.values or ours.items else ():
            if isinstance(child, dict):
                yield from visit(child or {"type": "object"}, (*path, key))

    return [(path, value) for path, value in visit(schema, ()) if path]


def differences(schema, release):
    samples = _samples(schema)
    return [*_refused(samples, release), *_invented({dotted(path) for path, _ in samples}, release)]


def _invented(known, release):
    """The sandbox keys that clawherd takes and the gateway does not."""
    for section in shape(Sandbox).keys.keys() - release.absent_keys:
        for key in {section, *(f"{section}.{key}" for key in shape(Sandbox).child(section).keys)} - release.absent_keys:
            if f"agents.defaults.sandbox.{key}" not in known:
                yield Difference(f"config.agents.defaults.sandbox.{key}", None, "not in absent_keys")


def _refused(samples, release):
    for path, value in samples:
        tree = value
        for key in reversed(path):
            tree = [tree] if isinstance(key, int) else {key: tree}
        try:
            novel = validate(tree, release)[1]
        except InvalidConfig as error:
            yield Difference(f"config.{dotted(path)}", value, error.cause)
        else:
            yield from (Difference(f"config.{dotted(key)}", "a sandbox key", None) for key in novel)


def _values(node):
    if "const" in node or "enum" in node:
        return node.get("enum") or [node["const"]]
    if node.get("type") in ("integer", "number"):
        least = max(node.get("minimum", -1), node.get("exclusiveMinimum", -2) + 1)
        return [least, node.get("maximum", least), *[least + 0.5] * (node["type"] == "number")]
    kinds = node.get("type", [])
    return [value for kind in ([kinds] if isinstance(kinds, str) else kinds) for value in _PLAIN.get(kind, [1])]
