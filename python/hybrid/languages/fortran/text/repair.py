"""Make a draft compile without the modules that are missing.

A declaration that needs one is cut, and what it declared is lost in turn. A statement that needs one
becomes an ERROR STOP that says so. So nothing runs differently: it runs as written, or it stops.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from tree_sitter import Node

from hybrid.languages.fortran.text.draft import Draft, Edit
from hybrid.languages.fortran.text.outline import (
    ACCESS,
    PROCEDURES,
    SPECIFICATIONS,
    Use,
    declared_by,
    descendants,
    items_of,
    locals_of,
    members_of,
    read_use,
    removal,
    scopes_of,
    without_items,
    words_in,
)

NOT_BUILT = "could not be built"
SUPPLY_ADVICE = "Add the files or the folder that define what is missing, or its .mod files with -I."
ANY_NAME = "*"
Lost = dict[str, str]
"""The cause for each name that a scope has lost. `ANY_NAME` stands for all that a missing module might
give."""

_LIBRARY_HEADERS = r"'(mpif\.h|p?netcdf\.inc)'"
_CONSTRUCT_PARTS = (
    "end_",
    "else",
    "case_statement",
    "type_statement",
    "rank_statement",
    "do_statement",
    "block_label",
)


@dataclass(frozen=True)
class Gap:
    """A place that was cut."""

    procedure: str | None
    message: str
    is_call: bool
    """Whether only a CALL was cut, which matters no more than a missing external does."""


class Repair:
    def __init__(self, draft: Draft, lost: Mapping[str, Lost], missing: Mapping[str, str]) -> None:
        """`lost` is by module. `missing` holds the cause for each module that is known not to be there."""
        self.draft, self._scopes = draft, scopes_of(draft)
        self.missing = dict(missing)
        self.lost = {**lost, **{scope.name: {} for scope in self._scopes if scope.name}}
        self.gaps: list[Gap] = []
        self.doubt: str | None = None
        """Why a name that nothing declares may be a missing module's. Implicit typing must then be off."""
        self._cut: dict[int, Edit] = {}
        self._dropped: dict[Node, set[int]] = {}
        self._thinned: dict[Node, set[Node]] = {}
        self._own = {scope.node.id: self.lost[scope.name] if scope.name else {} for scope in self._scopes}
        self._spread()

    @property
    def edits(self) -> list[Edit]:
        lists = (
            without_items(self.draft, *each) for each in self._dropped.items() if each[0].id not in self._cut
        )
        thinned = [
            (
                parts[0].start_byte,
                parts[-1].end_byte,
                ", ".join(self.draft.text_of(each) for each in parts if each not in gone),
            )
            for node, gone in self._thinned.items()
            if node.id not in self._cut and (parts := node.children_by_field_name("declarator"))
        ]
        return [*self._cut.values(), *thinned, *(edit for edits in lists for edit in edits)]

    def thin_at(self, file: str, number: int, error: str, cause: str) -> bool:
        """As `cut_at`, but only single variables are taken, from a declaration of several."""
        before = self._progress()
        for statement in self._statements_at(file, number):
            # An error in a module's array bounds names nothing.
            names = re.findall(r"'(\w+)'", error) or self._foreign_names(statement)
            self._thin(statement, names, cause)
        self._spread()
        return self._progress() > before

    def cut_at(self, file: str, number: int, error: str, cause: str) -> bool:
        """Cut what the compiler complains of, and tell whether that is anything new."""
        before = self._progress()
        for statement in self._statements_at(file, number):
            items = items_of(self.draft, statement) if _is_list(statement) else ()
            if named := [item for item in items if f"'{item.original}'" in error]:
                self._dropped.setdefault(statement, set()).update(item.node.start_byte for item in named)
                self._own.setdefault(_unit_around(statement).id, {}).update(
                    {item.name: cause for item in named}
                )
            elif statement.type != "include_statement":
                self._remove(statement, cause)
            elif re.search(_LIBRARY_HEADERS, error):
                self._cut[statement.id], self.doubt = removal(statement), cause
                self._own.setdefault(_unit_around(statement).id, {})[ANY_NAME] = cause
            elif (unit := _unit_around(statement)).type in PROCEDURES:
                # Any other file may hold statements.
                self._remove(unit, cause)
        self._spread()
        return self._progress() > before

    def lose_module(self, module: str, cause: str) -> bool:
        before = self._progress()
        self.missing[module] = cause
        self._spread()
        return self._progress() > before

    def _statements_at(self, file: str, number: int) -> Iterator[Node]:
        for offset in self.draft.offsets_of(file, number):
            node = self.draft.root.named_descendant_for_byte_range(offset, offset + 1)
            if node and (statement := _statement_around(node)):
                yield statement

    def _foreign_names(self, statement: Node) -> set[str]:
        """Those that a declaration's variables mention, and that its scope does not declare."""
        parts = statement.children_by_field_name("declarator")
        names = {word for part in parts for word in words_in(self.draft.text_of(part))}
        return names and names - locals_of(self.draft, _unit_around(statement))

    def _progress(self) -> int:
        return len(self._cut) + sum(map(len, self._dropped.values())) + sum(map(len, self._thinned.values()))

    def _spread(self) -> None:
        before = -1
        while before != (before := self._progress()):
            for scope in self._scopes:
                self._visit(scope.node, self.lost.get(scope.host or "", {}))

    def _visit(self, unit: Node, outer: Lost) -> None:
        draft, own = self.draft, self._own.setdefault(unit.id, {})
        nodes = members_of(unit)
        nodes = [
            node
            for node in nodes
            if node.id not in self._cut and node.type not in ("module", "submodule", "program")
        ]
        for node in (node for node in nodes if node.type == "use_statement"):
            self._import(read_use(draft, node), own)
        hidden = locals_of(draft, unit) if unit.type in PROCEDURES else set()
        lost = {name: cause for name, cause in outer.items() if name not in hidden} | own
        for node in nodes:
            if node.type in (*PROCEDURES, "interface"):
                self._visit(node, lost)
            elif node.type == "implicit_statement" and ANY_NAME in lost and "none" not in draft.text_of(node):
                self._remove(node, lost[ANY_NAME])
            elif lost and node.type != "use_statement":
                self._check(node, lost)

    def _import(self, use: Use, own: Lost) -> None:
        gone = self.lost.get(use.module, {})
        if cause := self.missing.get(use.module):
            gone = dict.fromkeys([ANY_NAME, *(item.original for item in use.items)], cause)
            self._cut[use.node.id] = removal(use.node)
        if items := [item for item in use.items if item.original in gone]:
            own |= {item.name: gone[item.original] for item in items}
            self._dropped.setdefault(use.node, set()).update(item.node.start_byte for item in items)
        if not use.is_only:
            own |= gone
            self.doubt = self.doubt or gone.get(ANY_NAME)

    def _check(self, node: Node, lost: Lost) -> None:
        """Cut the smallest statement in `node` that mentions a lost name."""
        causes = [lost[word] for word in words_in(self.draft.text_of(node)) if word in lost]
        if not causes or node.id in self._cut or node.type.startswith(("end_", "interface_statement")):
            return
        if _is_list(node):
            items = [item for item in items_of(self.draft, node) if item.name in lost]
            self._dropped.setdefault(node, set()).update(item.node.start_byte for item in items)
        elif _holds_statements(node):
            for child in node.named_children:
                self._check(child, lost)
        elif (statement := _statement_around(node)) and not self._thin(statement, lost, causes[0]):
            self._remove(statement, causes[0])

    def _thin(self, statement: Node, names: Collection[str], cause: str) -> bool:
        """Take from a declaration only the variables that mention those names, if that leaves any."""
        parts, draft = statement.children_by_field_name("declarator"), self.draft
        gone = {part for part in parts if any(word in names for word in words_in(draft.text_of(part)))}
        if not gone or len(gone := gone | self._thinned.get(statement, set())) == len(parts):
            return False
        if any(word in names for word in words_in(draft.code[statement.start_byte : parts[0].start_byte])):
            return False
        self._thinned[statement] = gone
        if not (statement.parent and statement.parent.type.startswith("derived_type")):
            lost = {words_in(draft.text_of(part))[0]: cause for part in gone}
            self._own.setdefault(_unit_around(statement).id, {}).update(lost)
        return True

    def _remove(self, node: Node, cause: str) -> None:
        if node.id in self._cut:
            return
        draft, unit = self.draft, _unit_around(node)
        line, holder = draft.line_at(node.start_byte), node.parent.type if node.parent else ""
        message = f"{line.file}:{line.number} {NOT_BUILT}: {cause}"
        procedure = declared_by(draft, unit)[0] if unit.type in PROCEDURES else None
        self._cut[node.id] = removal(node)
        if holder.startswith("derived_type") or node.type == "format_statement":
            return
        if node.type not in (*SPECIFICATIONS, *PROCEDURES):
            text = re.sub(r"[^ -~]|['\\]", " ", message)[:400]
            self._cut[node.id] = node.start_byte, node.end_byte, f"error stop '{text}'"
            self.gaps.append(Gap(procedure, message, node.type == "subroutine_call"))
            return
        names = [item.name for item in items_of(draft, node)] if _is_list(node) else declared_by(draft, node)
        self._own.setdefault(unit.id, {}).update(dict.fromkeys(names, cause))
        if node.type in PROCEDURES and holder != "interface":
            self.gaps.append(Gap(names[0], message, False))
        elif node.type == "implicit_statement":
            for each in [unit] if procedure else descendants(unit, PROCEDURES, ("internal_procedures",)):
                self._remove(each, cause)


def _is_list(node: Node) -> bool:
    in_interface = (
        node.type == "procedure_statement" and node.parent is not None and node.parent.type == "interface"
    )
    return in_interface or node.type in (*ACCESS, "use_statement", "import_statement")


def _unit_around(node: Node) -> Node:
    while node.parent and node.parent.type not in (
        *PROCEDURES,
        "module",
        "submodule",
        "program",
        "translation_unit",
    ):
        node = node.parent
    return node.parent or node


def _holds_statements(node: Node) -> bool:
    kinds = (
        "if_statement",
        "do_loop",
        "derived_type_definition",
        "derived_type_procedures",
        "associate_statement",
        "block_construct",
    )
    return node.type in kinds or node.type.startswith(
        ("select_", "else", "case_statement", "type_statement", "rank_statement")
    )


def _statement_around(node: Node) -> Node | None:
    """The smallest thing that can be cut by itself. For the head of a construct, that is all of it."""
    while parent := node.parent:
        is_head = node.type == f"{parent.type}_statement" or node.type in (
            "derived_type_statement",
            "do_statement",
        )
        is_statement = node.type.endswith(
            ("_statement", "_declaration", "_call", "_loop", "_construct")
        ) or node.type in (*SPECIFICATIONS, *PROCEDURES)
        if is_statement and not is_head and not node.type.startswith(_CONSTRUCT_PARTS):
            return node
        if parent.type in ("module", "submodule", "program", "translation_unit"):
            return None
        node = parent
    return None
