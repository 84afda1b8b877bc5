"""Turn what the emulated device found, which it knows by address, into sentences."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hybrid.device.emulator.offload.runtime import Finding, Kind
from hybrid.errors import UnavailableError
from hybrid.languages.fortran.text.draft import Draft
from hybrid.languages.fortran.text.parallel_loops import Loops
from hybrid.operands import HostArray
from hybrid.process.tools import run_tool

_REDUCED = re.compile(r"reduction *\([^:]*: *([^)]*)\)")
_ASSIGNED = re.compile(r"([a-z][\w$]*(?: *% *[\w$]+)*) *=")
_IDEMPOTENT = re.compile(r"[ad]?(max|min)[01]?|iand|ior")
_SENTENCES = {
    Kind.HOST_MEMORY: "The device uses {name}{at}, but that part of it is only in the host's memory. It was "
    "never copied to the device: check its data clause, and the bounds there.",
    Kind.NOT_ATTACHED: "The device reaches {name}{at} through a pointer that still holds the host's address. "
    "Copy the object to the device first, and then its component.",
    Kind.NOT_PRESENT: "The directive{at} needs {name} on the device, but it was never copied to the device. "
    "If the caller keeps it there, pass --pointers device.",
    Kind.RACE: "There is a race on {name}{loop}: {iterations} both use one place of it, and it is "
    "written{written}. It needs private, reduction or atomic, or the loop is not parallel.",
    Kind.MISSING_BARRIER: "There is a race on {name}{loop}: {iterations} both use one place of it, and it is "
    "written{written}. Put a barrier between them. Gangs and teams have none, so end the region there.",
    Kind.NO_BARRIER: "There is a race on {name}: it is written{written} and used{at}, with no barrier "
    "between.",
    Kind.REPEATED_ATOMIC: "Every gang, team or thread of the region makes the same update of {name}{at}. "
    "Share out its loop, with loop gang, distribute or do.",
    Kind.REPEATED: "There is a race on {name}, which is written{written}: every gang, team or thread of the "
    "region runs the code{at}. Share it out, with loop gang, distribute, do or single. Or else it needs a "
    "reduction, an atomic or a barrier.",
    Kind.REPEATED_SUM: "Every gang, team or thread of the region{at} adds the whole sum to its reduction. "
    "Share out its loop, with loop gang, distribute or do.",
    Kind.RACE_UNLESS_BY_THREAD: "Races were tested only in part, as its threads deal out the work. "
    "There is one on {name}, which is written{written}, unless each has a part of its own.",
    Kind.PEEK: "It reads {name}{at} while other iterations update it{written}.",
    Kind.CARRIED: "There is a race on {name}{loop}: of {iterations}, the second reads{at} what the first "
    "wrote{written}. It needs a reduction on this loop, or the loop is not parallel.",
    Kind.MISSING_WAIT: "A wait is missing: {name} is used{at} while asynchronous work may still be using it.",
    Kind.NOT_COPIED_IN: "{name} is not copied to the device, which reads it{at}.",
    Kind.STALE_ON_DEVICE: "{name} is not copied to the device after the host writes it{written}, so the "
    "device's old values are used{at}.",
    Kind.NOT_COPIED_BACK: "{name} is not copied back to the host after the device writes it{written}.",
    Kind.UNSET_COPIED_BACK: "{name} is not copied to the device, which sets only a part of it. So copying it "
    "back overwrites the rest.",
    Kind.CARRIED_IN_FIRSTPRIVATE: "There is a race on {name}{loop}: of {iterations}, the second reads{at} "
    "what the first wrote{written}, but each thread has its own copy.",
}


@dataclass(frozen=True)
class Wording:
    library: Path
    drafts: Sequence[Draft]
    loops: Loops
    arrays: Mapping[str, HostArray]

    def of(self, finding: Finding) -> str:
        used, written = self._line(finding.place), self._line(finding.write_place)
        kind, words = Kind(finding.kind), {}
        if "{loop}" in _SENTENCES[kind]:
            first, second = (self.loops.all[each[0]] for each in (finding.earlier, finding.later))
            places = f"loop at {second.place}"
            if first is not second:
                places = f"loops at {first.place} and {second.place}, which have no barrier between them"
            iterations = [self._iteration(each) for each in (finding.earlier, finding.later)]
            words = {
                "loop": f" in the {places}",
                "iterations": "the iterations {} and {}".format(*iterations),
            }
        name = self.array_at(finding.address) or self._assigned_at(written) or self._reduced_at(written)
        return _SENTENCES[kind].format(
            name=name or "a local variable", at=_at(used), written=_at(written), **words
        )

    def is_on_loop_index(self, finding: Finding) -> bool:
        place = self._line(finding.write_place)
        return any(re.match(r"\s*(\d+\s+)?(\w+ *: *)?do\b", each) for each in self._statements_at(place))

    def may_be_harmless_twice(self, finding: Finding) -> bool:
        """Whether the update could be a maximum or the like."""
        return not any(map(_accumulates, self._statements_at(self._line(finding.write_place))))

    def _iteration(self, iteration: Sequence[int]) -> str:
        names = self.loops.all[iteration[0]].indices
        text = ", ".join(f"{name}={value}" for name, value in zip(names, iteration[1:], strict=False))
        return f"({text})" if len(names) > 1 else text

    def array_at(self, address: int) -> str | None:
        return next(
            (path for path, each in self.arrays.items() if 0 <= address - each.ctypes.data < each.nbytes),
            None,
        )

    def _assigned_at(self, place: tuple[str, int] | None) -> str | None:
        for statement in self._statements_at(place):
            if found := _ASSIGNED.search(_outside_brackets(statement)):
                return found[1].replace(" ", "")
        return None

    def _statements_at(self, place: tuple[str, int] | None) -> Iterator[str]:
        for draft in self.drafts:
            for start in draft.offsets_of(*place) if place else ():
                yield draft.code[start:].partition("\n")[0]
        for draft, row in self._directives_at(place):
            if re.search(r"(?im)^\s*[!c*]\$(omp|acc) +atomic", "\n".join(draft.lines[row].rows)):
                yield draft.code[draft.starts[row] :].lstrip().partition("\n")[0]

    def _reduced_at(self, place: tuple[str, int] | None) -> str:
        texts = (" ".join(draft.lines[row].rows) for draft, row in self._directives_at(place))
        return " or ".join(name for text in texts for name in _REDUCED.findall(text.lower()))

    def _directives_at(self, place: tuple[str, int] | None) -> Iterator[tuple[Draft, int]]:
        for draft in self.drafts:
            for row, line in enumerate(draft.lines):
                if (line.file, line.number) == place and not line.text:
                    yield draft, row

    def _line(self, place: int) -> tuple[str, int] | None:
        with contextlib.suppress(UnavailableError):
            # The place is that of the instruction after the call.
            text = run_tool(["addr2line", "-e", self.library, hex(place - 1)]).stdout if place else ""
            if found := re.match(r"(.+):([1-9]\d*)", text):
                return found[1], int(found[2])
        return None


def _at(place: tuple[str, int] | None) -> str:
    return f" at {Path(place[0]).name}:{place[1]}" if place else ""


def _outside_brackets(statement: str) -> str:
    """Blanks take the place of the rest."""
    while (flat := re.sub(r"\([^()]*\)", lambda part: " " * len(part[0]), statement)) != statement:
        statement = flat
    return statement


def _accumulates(statement: str) -> bool:
    """Whether it does arithmetic on the old value of what it assigns."""
    flat = _outside_brackets(statement.partition(";")[0])
    found = _ASSIGNED.search(flat)
    if not found or _IDEMPOTENT.fullmatch(flat[found.end() :].strip()):
        return False
    value, name = statement[found.end() : len(flat)], found[1].rpartition("%")[2].strip()
    return name in re.findall(r"[\w$]+", value) and any(sign in value for sign in "+-*/")
