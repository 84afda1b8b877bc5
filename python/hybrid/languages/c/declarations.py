"""Split preprocessed source into its outermost declarations. This finds names, and leaves types alone."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

_STRING = r"""R"(?P<fence>\w{0,16})\(.*?(?:\)(?P=fence)"|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_TOKEN = re.compile(
    rf"(?P<directive>^\#[^\n]*+)|{_STRING}|\d(?:'?[\w.])*+|\w++|::|->|\S", re.MULTILINE | re.DOTALL
)
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_ATTRIBUTES = {
    "__launch_bounds__",
    "__attribute__",
    "__align__",
    "alignas",
    "__cluster_dims__",
    "__maxnreg__",
}
_ATTRIBUTES |= {"noexcept", "throw", "decltype", "__typeof__", "__asm__"}
_AFTER_NAME = ("=", ";", ",", "[", "{", "(", ":")
_TYPE_WORDS = {"void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned"}
_TYPE_WORDS |= {"_Bool", "_Complex"}
_TAGS = {"struct", "class", "union", "enum"}
_QUALIFIERS = {"const", "volatile", "typename", "register", "__grid_constant__", *_TAGS}
_QUALIFIERS |= {"restrict", "__restrict", "__restrict__"}


class Token(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokens(text: str, start: int = 0) -> Iterator[Token]:
    """Directives aside."""
    return (
        Token(found[0], found.start()) for found in _TOKEN.finditer(text, start) if not found["directive"]
    )


def nested(items: Iterable[Token]) -> Iterator[tuple[Token, int]]:
    """Each token with the number of brackets round it."""
    depth = 0
    for token in items:
        depth = max(depth - (token.text in _CLOSING), 0)
        yield token, depth
        depth += token.text in _OPENING


def arguments(items: Iterable[Token]) -> tuple[list[list[Token]], Token | None]:
    """What commas divide, inside the bracket that `items` start with; and the bracket that closes it."""
    groups: list[list[Token]] = [[]]
    for token, depth in nested(items):
        if not depth and token.text in _CLOSING:
            return groups, token
        if depth == 1 and token.text == ",":
            groups.append([])
        elif depth:
            groups[-1].append(token)
    return groups, None


@dataclass(frozen=True, eq=False)
class Declaration:
    tokens: tuple[Token, ...]
    namespace: tuple[str, ...]
    has_body: bool
    """Whether it defines a function."""

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(token.text for token in self.tokens)

    @cached_property
    def outline(self) -> list[Token]:
        """The tokens outside all brackets and template arguments, with the brackets that open there."""
        outline: list[Token] = []
        angles, is_value = 0, False
        for token, depth in nested(self.tokens):
            if depth or token.text in _CLOSING:
                continue
            if token.text == "<" and not is_value and outline and outline[-1].text.isidentifier():
                angles += outline[-1].text != "operator"
            if not angles:
                outline.append(token)
                is_value = token.text == "=" or (is_value and token.text != ",")
            angles -= bool(angles) and token.text == ">"
        return outline

    @cached_property
    def specifiers(self) -> frozenset[str]:
        """The words of its outline, short of any value."""
        texts = [token.text for token in self.outline]
        return frozenset(texts[: texts.index("=")] if "=" in texts else texts)

    @cached_property
    def names(self) -> dict[str, bool]:
        """What it may declare, and whether each is given a value."""
        names: dict[str, bool] = {}
        is_value = False
        for text, following in pairwise(token.text for token in self.outline):
            if text in ("=", ","):
                is_value = text == "="
                if is_value and names:
                    names[next(reversed(names))] = True
            elif not is_value and _is_name(text) and following in _AFTER_NAME:
                names[text] = following in ("{", "(")
        return names

    @cached_property
    def variables(self) -> dict[str, bool]:
        """Those of its names that are variables which it defines."""
        if self.function or self.specifiers & {
            "typedef",
            "using",
            "namespace",
            "extern",
            "template",
            "constexpr",
        }:
            return {}
        others = {name.text for before, name in pairwise(self.outline) if before.text in (*_TAGS, "::")}
        return {name: has_value for name, has_value in self.names.items() if name not in others}

    @cached_property
    def function(self) -> Token | None:
        """The name of the function that it declares."""
        for token, bracket in pairwise(self.outline):
            if token.text == "operator" or (bracket.text == "(" and _is_name(token.text)):
                return token
            if token.text in ("=", "{"):
                break
        return None

    def qualified(self, name: str) -> str:
        return "::".join((*self.namespace, name))

    def after(self, word: Token) -> list[list[Token]]:
        """The arguments in the next round brackets that follow one of its tokens."""
        bracket = next(each for each in self.outline if each.start > word.start and each.text == "(")
        return arguments(self.tokens[self.tokens.index(bracket) :])[0]

    def parameters(self) -> tuple[str, ...]:
        """A function's parameters, with a number for any that has no name."""
        return tuple(_parameter_name(group) or f"parameter {n}" for n, group in enumerate(self._groups(), 1))

    def references(self) -> list[str]:
        """The parameters that it takes by reference."""
        return [
            name
            for group in self._groups()
            if (name := _parameter_name(group))
            and any(
                mark.text in ("&", "&&") and word.text == name for mark, word in itertools.pairwise(group)
            )
        ]

    def _groups(self) -> list[list[Token]]:
        assert self.function
        groups: list[list[Token]] = []
        angles = 0
        for group in self.after(self.function):
            groups += [[]] * (angles <= 0)
            groups[-1] = groups[-1] + group
            angles = sum(
                (each.text == "<") - (each.text == ">") for each, depth in nested(groups[-1]) if not depth
            )
        return [] if [[token.text for token in group] for group in groups] in ([[]], [["void"]]) else groups


def declarations(text: str) -> Iterator[Declaration]:
    scopes: list[tuple[str, ...]] = []
    current: list[Token] = []
    depth, is_function = 0, False
    for token in tokens(text):
        if not depth and token.text in ("{", "}"):
            head = [each.text for each in current]
            if token.text == "}" or "namespace" in head[:2] or (head[:1] == ["extern"] and len(head) == 2):
                names = tuple(
                    word for word in head if _is_name(word) and word not in ("namespace", "inline", "extern")
                )
                scopes = scopes[:-1] if token.text == "}" else [*scopes, names]
                current = []
                continue
            is_function = _is_function_head((*current, token))
        current.append(token)
        depth = max(depth + (token.text in _OPENING) - (token.text in _CLOSING), 0)
        if not depth and (token.text == ";" or (token.text == "}" and is_function)):
            yield Declaration(tuple(current), sum(scopes, ()), token.text == "}")
            current, is_function = [], False


class Graph:
    """Which declarations name which."""

    def __init__(self, candidates: Iterable[Declaration]) -> None:
        self._homes: dict[str, list[Declaration]] = defaultdict(list)
        for declaration in candidates:
            for name in declaration.names:
                self._homes[name].append(declaration)

    def reached_from(self, roots: Sequence[Declaration]) -> set[Declaration]:
        reached, seen = set(roots), set()
        pending = [word for root in roots for word in root.words]
        while pending:
            if (word := pending.pop()) not in seen:
                seen.add(word)
                for home in set(self._homes.get(word, ())) - reached:
                    reached.add(home)
                    pending += home.words
        return reached


def _is_name(text: str) -> bool:
    return text.isidentifier() and text not in _ATTRIBUTES and text not in _TAGS and text not in _TYPE_WORDS


def _is_function_head(head: tuple[Token, ...]) -> bool:
    """`head` ends with a brace, which in a constructor may only open a member's value."""
    declaration = Declaration(head, (), False)
    opens_value = ":" in declaration.specifiers and head[-2].text not in (")", "}")
    return bool(declaration.function) and not opens_value


def _parameter_name(group: Sequence[Token]) -> str | None:
    outline = Declaration(tuple(group), (), False).outline
    words = [token.text for token in outline]
    for before, bracket in pairwise(outline):
        # As in double (*u)[n].
        if (
            bracket.text == "("
            and before.text not in _ATTRIBUTES
            and "=" not in words[: outline.index(bracket)]
        ):
            inner = arguments(group[group.index(bracket) :])[0][0]
            return next(
                (each.text for each in inner if _is_name(each.text) and each.text not in _QUALIFIERS), None
            )
    words = words[: words.index("=")] if "=" in words else words
    names = [word for word in words if word.isidentifier() and word not in _QUALIFIERS | _ATTRIBUTES]
    is_named = len(names) > 1 + words.count("::") and names[-1] not in _TYPE_WORDS
    return names[-1] if is_named else None
