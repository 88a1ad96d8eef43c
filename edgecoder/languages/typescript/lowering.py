"""Writes JavaScript for the two everyday constructs that are more than types: enums and parameter properties."""

import json

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import used_in_javascript
from edgecoder.languages.javascript.tree import callee_of, part
from edgecoder.languages.syntax import BadSyntax, field, line_of, statements
from edgecoder.languages.typescript.edits import SourceEdits
from edgecoder.languages.typescript.parsing import token

PROPERTY_MODIFIERS = ("accessibility_modifier", "override_modifier", "readonly")


def lower_enum(enum: Node, edits: SourceEdits, is_first: bool) -> list[Node]:
    """Make it an object and a block that fills it. Return the members' values, whose types are still to be erased.

    A later declaration of the same enum adds to the first.
    """
    name, body = field(enum, "name"), part(enum, "body")
    edits.replace_span(enum.start_byte, body.start_byte, f"const {name} = {{}}; " if is_first else "")
    values = [part(member, "value") for member in body.children if member.type == "enum_assignment"]
    mentioned = {used for value in values for used in used_in_javascript(value)} - {name}
    following = "0"
    for comma in (child for child in body.children if child.type == ","):
        edits.replace(comma)
    for member in statements(body):
        label = member.child_by_field_name("name") or member
        key = edits.text(label) if label.type == "string" else json.dumps(edits.text(label))
        slot = f"{name}[{key}]"
        # A number also maps back to its name, and a later value may use this member without the enum's name.
        ending = f'; if (typeof {slot} !== "string") {name}[{slot}] = {key};'
        if edits.text(label) in mentioned:
            ending += f" const {edits.text(label)} = {slot};"
        edits.replace(label, slot if member.type == "enum_assignment" else f"{slot} = {following}")
        edits.after(member, ending)
        following = f"{slot} + 1"
    return values


def lower_parameter_properties(body: Node, edits: SourceEdits) -> None:
    """Declare each as a field of the class with this body, and set it as soon as the constructor has its `this`."""
    for method in body.named_children:
        if method.type != "method_definition" or field(method, "name") != "constructor":
            continue
        parameters = statements(part(method, "parameters"))
        names = [field(parameter, "pattern") for parameter in parameters if token(parameter, *PROPERTY_MODIFIERS)]
        if not names:
            continue
        edits.after(body.children[0], "".join(f" {name};" for name in names))
        block = part(method, "body")
        calls_super = (each for each in statements(block) if any(callee_of(c) == "super" for c in each.children))
        anchor = next(calls_super, None)
        heritage = body.parent and token(body.parent, "class_heritage")
        if anchor is None and heritage and token(heritage, "extends_clause"):
            raise BadSyntax("a constructor with parameter properties must call super() at its top", line_of(method))
        assignments = "".join(f" this.{name} = {name};" for name in names)
        edits.after(anchor or block.children[0], f";{assignments}" if anchor else assignments)
