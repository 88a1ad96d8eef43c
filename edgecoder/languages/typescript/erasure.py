"""Turns TypeScript into JavaScript that any Node can run, with each line at its old number. Nothing is executed."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from tree_sitter import Node

from edgecoder.languages.javascript.tree import part
from edgecoder.languages.syntax import BadSyntax, field, line_of, statements, text_of
from edgecoder.languages.typescript import elision, lowering
from edgecoder.languages.typescript.edits import SourceEdits
from edgecoder.languages.typescript.parsing import declared_by, parse_typescript, token

_TYPE_SYNTAX = {"type_annotation", "type_predicate_annotation", "asserts_annotation", "type_parameters"}
_TYPE_SYNTAX |= {"type_arguments", "implements_clause"}
_TYPE_STATEMENTS = {"interface_declaration", "type_alias_declaration", "ambient_declaration", "function_signature"}
_TYPE_MEMBERS = {"method_signature", "abstract_method_signature", "index_signature"}
_NAMESPACES = {"internal_module", "module"}
_PARAMETERS = {"required_parameter", "optional_parameter"}
# The nodes that may have modifiers, or a `?` or `!` of TypeScript's.
_MARKED = {*_PARAMETERS, "public_field_definition", "method_definition", "abstract_class_declaration"}
_MARKED |= {"variable_declarator", "non_null_expression"}
_MODIFIERS = {*lowering.PROPERTY_MODIFIERS, "abstract"}
_NEED_SEMICOLON = {"expression_statement", "lexical_declaration", "variable_declaration", "return_statement"}
_NEED_SEMICOLON |= {"throw_statement", "export_statement"}
# After one of these, TypeScript takes `a < b, c >` for two comparisons, where the grammar sees type arguments.
_COMPARES_ON = re.compile(rb"[ \t]*[-+\[=<>]")
# After a cast, one of these shows that the grammar took the end of the type for code.
_TYPE_GOES_ON = re.compile(rb"[ \t]*\[|<|\s*(?:\.|\|(?!\|)|&(?!&))")
_ARITHMETIC = re.compile(rb"\s*(?:[-+*%]|/(?![/*]))")
# A cast cannot be called or indexed, so such a line starts a statement.
_NEW_STATEMENT = re.compile(rb"(?:[ \t]*(?://.*)?\r?\n)+[ \t]*[(\[`]")
_NEEDS_BRACKETS = re.compile(r"\{|(?:async|function|class)\b")


@dataclass(frozen=True)
class Unsupported:
    """A construct that only a compiler could translate."""

    line: int
    written: str  # as it stands in the code, such as "@logged"
    advice: str

    def __str__(self) -> str:
        return f"{self.written} cannot be run without a compiler: {self.advice}"


@dataclass(frozen=True)
class Erased:
    code: str  # it may be read but not run, if anything is unsupported
    unsupported: list[Unsupported]
    used: set[str]  # the names that it uses as values


def erase(source: str, used_elsewhere: Collection[str] = ()) -> Erased:
    """Raises BadSyntax. An import is kept only if the code uses it as a value, or it is in `used_elsewhere`."""
    return _Eraser(source).run(used_elsewhere)


def _is_only_types(statement: Node) -> bool:
    waiting = [statement]
    while waiting:
        node = declared_by(waiting.pop())
        if node.type in _NAMESPACES:
            body = node.child_by_field_name("body")
            waiting += statements(body) if body else []
        elif node.type not in _TYPE_STATEMENTS and node.type != "empty_statement":
            return False
    return True


class _Eraser:
    def __init__(self, source: str) -> None:
        self._root = parse_typescript(source)
        self._edits = SourceEdits(source)
        self._types = elision.type_names(self._root)
        self._unsupported: list[Unsupported] = []
        self._used: set[str] = set()
        self._imports: list[Node] = []
        self._unterminated: list[tuple[Node, int]] = []
        self._enums: set[tuple[Node | None, str]] = set()  # each with the block that declares it

    def run(self, used_elsewhere: Collection[str]) -> Erased:
        edits, waiting = self._edits, [self._root]
        while waiting:
            waiting += reversed(self._visit(waiting.pop()))
        for statement in self._imports:
            elision.elide_import(statement, edits, {*self._used, *used_elsewhere})
        # A type ended the statement. Without it, a next line that starts with a bracket would continue it.
        for statement, turn in self._unterminated:
            if edits.has_lost_its_end(statement):
                edits.after(statement, ";", turn)
        return Erased(edits.applied(), self._unsupported, self._used)

    def _visit(self, node: Node) -> list[Node]:
        """Edit the node, and return those of its children that are still to be visited."""
        edits, kind = self._edits, node.type
        if kind in ("identifier", "shorthand_property_identifier"):
            self._used.add(text_of(node))
        elif kind in _TYPE_SYNTAX:
            edits.replace(node)
        elif kind in _TYPE_MEMBERS or (kind != "empty_statement" and _is_only_types(node)):
            edits.replace(node, ";")
        elif (declared := declared_by(node)).type in _NAMESPACES:
            self._refuse(node, text_of(declared.children[0]), "declare its members at the top level")
            edits.replace(node, f"var {field(declared, 'name').partition('.')[0]};")
        elif declared.type == "enum_declaration":
            return self._enum(node, declared)
        elif kind == "decorator":
            self._refuse(node, edits.text(node).partition("(")[0], "call the decorator as a plain function")
            edits.replace(node)
        elif kind == "import_statement":
            self._imports.append(node)
        else:
            return self._visit_code(node)
        return []

    def _visit_code(self, node: Node) -> list[Node]:
        edits, children = self._edits, node.named_children
        if node.type in _NEED_SEMICOLON and node.children[-1].type != ";":
            self._unterminated.append((node, edits.next_turn()))
        match node.type:
            case "export_statement":
                return self._export(node)
            case "import_alias":
                edits.replace(node.children[0], "const")
            case "as_expression" | "satisfies_expression":
                return self._cast(node)
            case "type_assertion":
                value = children[-1]
                if line_of(value) != line_of(node) or _NEEDS_BRACKETS.match(edits.text(value)):
                    edits.before(node, "(")
                    edits.after(node, ")")
            case "instantiation_expression" if _COMPARES_ON.match(edits.source, node.end_byte):
                return children[:1]
            case "arrow_function":
                return self._arrow(node)
            case "class_body":
                lowering.lower_parameter_properties(node, edits)
            case kind if kind in _MARKED:
                return self._marked(node)
        return children

    def _cast(self, cast: Node) -> list[Node]:
        edits, value = self._edits, cast.named_children[0]
        if _TYPE_GOES_ON.match(edits.source, cast.end_byte):
            raise BadSyntax("this cast's type cannot be read: give it a name with `type`", line_of(cast))
        if value.type == "binary_expression" and _ARITHMETIC.match(edits.source, cast.end_byte):
            edits.before(value, "(")  # `a + b as T * 2` doubles the sum
            edits.after(value, ")")
        ends_statement = _NEW_STATEMENT.match(edits.source, cast.end_byte)
        edits.replace_span(value.end_byte, cast.end_byte, ";" if ends_statement else "")
        return [value]

    def _enum(self, statement: Node, enum: Node) -> list[Node]:
        key = (statement.parent, field(enum, "name"))
        is_first = key not in self._enums
        self._enums.add(key)
        if not is_first:
            self._edits.replace_span(statement.start_byte, enum.start_byte)  # only the first is exported
        return lowering.lower_enum(enum, self._edits, is_first)

    def _export(self, statement: Node) -> list[Node]:
        edits = self._edits
        if clause := token(statement, "export_clause"):
            self._used |= elision.elide_exports(statement, clause, edits, self._types)
            return []
        if field(statement, "value") in self._types or token(statement, "namespace"):
            edits.replace(statement, ";")
            return []
        if token(statement, "="):
            edits.replace(statement.children[0], "module.exports")
        return statement.named_children

    def _arrow(self, arrow: Node) -> list[Node]:
        """No line may end before `=>`, or after `async` or `return`. So the brackets move across the types."""
        edits, children = self._edits, arrow.named_children
        generics, returned = (arrow.child_by_field_name(name) for name in ("type_parameters", "return_type"))
        if generics:
            edits.replace_span(generics.start_byte, part(arrow, "parameters").start_byte + 1, "(")
        if returned:
            edits.replace_span(part(arrow, "parameters").end_byte - 1, returned.end_byte)
            edits.after(returned, ")")
        return [child for child in children if child not in (generics, returned)]

    def _marked(self, node: Node) -> list[Node]:
        edits = self._edits
        if node.type in _PARAMETERS and token(node, "this") == node.child_by_field_name("pattern"):
            edits.cut_item(node)
            return []
        if node.type == "public_field_definition":
            if token(node, "declare", "abstract"):
                edits.replace(node, ";")
                return []
            if not (node.next_sibling and node.next_sibling.type == ";"):
                edits.after(node, ";")  # the next member may lose the modifier that kept the two apart
        for child in node.children:
            if child.type in _MODIFIERS:
                edits.cut_word(child)
            elif child.type in ("?", "!"):
                edits.replace(child)
            elif child.type == "accessor":
                self._refuse(child, "accessor", "write a getter and a setter")
                edits.cut_word(child)
        return [child for child in node.named_children if child.type not in _MODIFIERS]

    def _refuse(self, node: Node, written: str, advice: str) -> None:
        self._unsupported.append(Unsupported(line_of(node), written, advice))
