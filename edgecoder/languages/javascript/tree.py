"""The syntax trees of JavaScript checks, indexed once. tree-sitter finds a node's parent only by a search."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import pattern_names, used_in_javascript
from edgecoder.languages.syntax import field, statements, text_of, walk

FUNCTIONS = frozenset({"arrow_function", "function_expression", "function_declaration", "method_definition"})
FUNCTIONS |= {"generator_function", "generator_function_declaration"}
LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
BLOCKS = ("program", "statement_block", "switch_case", "switch_default")

_JUMPS = {"return_statement": FUNCTIONS, "continue_statement": {*LOOPS}, "break_statement": {*LOOPS, "switch_body"}}
_NAMING_FIELDS = {"variable_declarator": "name", "assignment_expression": "left", "field_definition": "property"}


def part(node: Node, name: str) -> Node:
    """Return a field that the grammar requires."""
    child = node.child_by_field_name(name)
    assert child is not None
    return child


def callee_of(node: Node) -> str:
    name = {"call_expression": "function", "new_expression": "constructor"}.get(node.type)
    callee = node.child_by_field_name(name) if name else None
    return "".join(text_of(callee).split()) if callee and callee.end_byte - callee.start_byte < 100 else ""


def method_of(node: Node) -> str:
    return field(part(node, "function"), "property") if node.type == "call_expression" else ""


def arguments_of(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return statements(arguments) if arguments and arguments.type == "arguments" else []


class CheckTree:
    def __init__(self, roots: list[Node]) -> None:
        self.nodes = [node for root in roots for node in walk(root)]
        self.parent = {child: node for node in self.nodes for child in node.named_children}
        self.mentions: dict[str, list[Node]] = defaultdict(list)  # a method's name starts with a dot
        self.made_from: dict[str, set[str]] = defaultdict(set)  # for each name, the names in its value
        self.name_of: dict[Node, str] = {}  # the functions that have a name
        self._own_objects: set[str] = {"this"}
        self.after_jump: dict[Node, Node] = {}  # a statement, and the last one before it that may jump over it
        for node in self.nodes:
            if node.type in ("identifier", "shorthand_property_identifier"):
                if not self._is_exported(node):
                    self.mentions[text_of(node)].append(node)
            elif node.type == "member_expression":
                self.mentions["." + field(node, "property")].append(node)
            elif node.type in FUNCTIONS and (name := self._name(node)):
                self.name_of[node] = name
            if node.type in ("variable_declarator", "class_declaration", "function_declaration"):
                used = used_in_javascript(node)
                for name in pattern_names(part(node, "name")):
                    self.made_from[name] |= used
            elif node.type == "assignment_expression":
                self.made_from[field(node, "left")] |= used_in_javascript(part(node, "right"))
        self.functions = {name: function for function, name in self.name_of.items()}
        for node in self.nodes:
            value = node.child_by_field_name("value") if node.type == "variable_declarator" else None
            if node.type == "class_declaration" or (value and (value.type == "object" or self.is_own(value))):
                self._own_objects.add(field(node, "name"))
        self.jumps = {inner for node in self.nodes for inner in self._left_by(node)}
        for block in (node for node in self.nodes if node.type in BLOCKS):
            last = None
            for statement in statements(block):
                if last:
                    self.after_jump[statement] = last
                last = statement if statement in self.jumps else last

    def _is_exported(self, name: Node) -> bool:
        """Nothing imports the checks, so to export a name is not to use it."""
        above = self.parent[name]
        while above.type in ("pair", "object"):
            above = self.parent[above]
        is_assigned = above.type == "assignment_expression"
        is_export = is_assigned and field(above, "left").startswith(("module.exports", "exports."))
        return is_export or above.type in ("export_specifier", "export_statement")

    def _name(self, function: Node) -> str:
        parent = self.parent[function]
        if function.type.endswith("_declaration"):
            return field(function, "name")
        if parent.type == "class_body":
            name = field(function, "name")
            return field(self.parent[parent], "name") if name == "constructor" else f".{name}"
        if parent.type in _NAMING_FIELDS:
            name = field(parent, _NAMING_FIELDS[parent.type])
            is_method = parent.type == "field_definition" or "." in name
            return "." + name.rpartition(".")[2] if is_method else name
        holder = self.parent[parent] if parent.type == "pair" else parent
        if holder.type == "object" and self.parent[holder].type not in ("arguments", "array"):
            return "." + (field(parent, "key") or field(function, "name"))
        return ""

    def _left_by(self, node: Node) -> Iterator[Node]:
        """If the node is a jump, yield the statements that it jumps out of."""
        stops = FUNCTIONS if callee_of(node) == "process.exit" else _JUMPS.get(node.type)
        if stops is None or (node.type == "call_expression" and field(node, "arguments") not in ("()", "(0)")):
            return
        for above in self.upwards(node):
            if above.type in stops:
                return
            yield above

    def is_own(self, value: Node) -> bool:
        """Tell whether it is an object that the checks themselves wrote, and not one of the answer's."""
        name = callee_of(value) if value.type == "new_expression" else text_of(value)
        return name in self._own_objects

    def upwards(self, node: Node | None) -> Iterator[Node]:
        while node is not None:
            yield node
            node = self.parent.get(node)

    def up_to_function(self, node: Node) -> Iterator[Node]:
        for above in self.upwards(node):
            if above.type in FUNCTIONS and above != node:
                return
            yield above

    def around(self, nodes: Iterable[Node]) -> set[Node]:
        """Return the nodes, and all that hold one."""
        found: set[Node] = set()
        for node in nodes:
            for above in self.upwards(node):
                if above in found:
                    break
                found.add(above)
        return found

    def function_around(self, node: Node) -> Node | None:
        return next((above for above in self.upwards(self.parent.get(node)) if above.type in FUNCTIONS), None)

    def call_taking(self, value: Node) -> Node | None:
        """Return the call that has the value as an argument, or that calls it on the spot."""
        parent = self.parent[value]
        above = self.parent.get(parent)
        is_called = parent.type == "parenthesized_expression" and above and above.type == "call_expression"
        return above if parent.type == "arguments" or is_called else None

    def uses_of(self, function: Node) -> Iterator[Node]:
        """Yield the calls of a named function, and the places that pass it on. Its own recursion is left out."""
        for mention in self.mentions.get(self.name_of[function], ()):
            parent = self.parent[mention]
            if function in self.upwards(mention):
                continue
            if parent.type == "member_expression" and field(parent, "property") in ("call", "apply"):
                parent = self.parent[parent]
            if parent.type in ("call_expression", "new_expression"):
                yield parent
            elif parent.type in ("arguments", "array", "object", "pair"):
                yield mention

    def deciders(self, node: Node) -> Iterator[Node]:
        """Yield the conditions, and the blocks that must throw, on which the node depends within its function."""
        for above in self.up_to_function(node):
            if above.type == "catch_clause":
                yield part(self.parent[above], "body")
            elif self.is_branch(above):
                choice = self.parent[above]
                yield (self.parent[choice] if choice.type == "else_clause" else choice).named_children[0]

    def is_branch(self, node: Node) -> bool:
        parent = self.parent.get(node)
        if parent is None:
            return False
        if parent.type in ("if_statement", "ternary_expression"):
            return node != part(parent, "condition") and node.type != "else_clause"
        if parent.type == "binary_expression":
            return field(parent, "operator") in ("&&", "||", "??") and node == part(parent, "right")
        is_case = parent.type in ("switch_case", "switch_default") and node != parent.child_by_field_name("value")
        return is_case or parent.type == "else_clause"

    def is_error_handler(self, node: Node) -> bool:
        """Tell whether it is what `.catch`, `.then` or `.on("error")` calls when something goes wrong."""
        call = self.call_taking(node) if node in self.parent and self.parent[node].type == "arguments" else None
        if call is None or method_of(call) not in ("catch", "then", "on", "once"):
            return False
        first = arguments_of(call)[0]
        if method_of(call) in ("on", "once"):
            return node != first and text_of(first)[1:-1] in ("error", "uncaughtException", "unhandledRejection")
        return (node == first) == (method_of(call) == "catch")

    def is_in_error_handler(self, node: Node) -> bool:
        function = self.function_around(node)
        is_caught = any(above.type == "catch_clause" for above in self.up_to_function(node))
        return is_caught or (function is not None and self.is_error_handler(function))
