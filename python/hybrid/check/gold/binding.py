"""Bind a user's routine to its inputs, and learn by running it what its outputs are."""

import dataclasses
import functools
from collections.abc import Collection, Mapping

import numpy as np

from hybrid.case import Batch, Blank, Case
from hybrid.check.gold.beginning import begin, plan_start, variables_reached
from hybrid.check.gold.bound import FortranGold
from hybrid.check.gold.builds import make_builds
from hybrid.check.gold.case_maker import CaseMaker
from hybrid.check.gold.columns import columns_of
from hybrid.check.gold.findings import make_notes
from hybrid.check.gold.given import Given
from hybrid.check.gold.routine import GoldRoutine
from hybrid.check.gold.runs import Runs
from hybrid.check.gold.survey import Survey, survey
from hybrid.errors import GoldError, InputError, about_the_gold
from hybrid.harness.buffers import byte_count
from hybrid.harness.chunks import same_bits
from hybrid.harness.comparison import host_bytes_needed
from hybrid.harness.execution import run_gold
from hybrid.harness.golds.sampled import check_scratch
from hybrid.harness.verdict.sampler import Sampler
from hybrid.harness.verdict.shakes import UNTIED, moved
from hybrid.languages.fortran.call.snapshot import Snapshot
from hybrid.languages.fortran.call.state import State
from hybrid.languages.fortran.interface.values import is_same
from hybrid.languages.fortran.text.repair import NOT_BUILT, SUPPLY_ADVICE
from hybrid.memory import require_host_memory
from hybrid.process import watchdog
from hybrid.process.children import ChildDiedError, in_child
from hybrid.process.pool import each_in_child, in_own_child
from hybrid.sizes import root_of

_HIDDEN_STATE = (
    "Earlier calls may have left saved state in the library, which cannot be copied. Name the "
    'set-up routine with setup="NAME" and add its arguments to the inputs, or load the sources again.'
)


def bind_gold(
    routine: GoldRoutine, given: Given, batch: Batch | None, bindings: Mapping[str, str], inherited: Snapshot
) -> FortranGold:
    """`inherited` holds the variables that the user has changed in the loaded library."""
    columns = columns_of(routine.signature, batch, given.data.values)
    column = columns.first(given.data.values)
    runs = Runs(
        routine,
        make_builds(routine, variables_reached(routine, given)),
        plan_start(routine, given, column, inherited),
    )
    # The user's own calls can have left state behind only if another routine was taken from the library.
    may_hide_state = not routine.setup and bool(routine.build.routines_in_use - set(routine.names))
    maker = None
    try:
        if routine.setup:
            in_own_child(lambda: bool(runs.started("bounds")))
        maker = CaseMaker(
            routine, given, columns, begin(routine, runs.builds["gold"], runs.start, column), batch
        )
        made = {
            name: each
            for name, each in maker.walk.objects.items()
            if name in routine.held and not routine.arguments[name].storage
        }
        runs = dataclasses.replace(
            runs, start=dataclasses.replace(runs.start, given=runs.start.given | Snapshot(objects=made))
        )
        runs, case, found = _settle(runs, maker, given)
    except GoldError as error:
        raise _failure(error, maker, may_hide_state) from None
    if (
        may_hide_state
        and not found.from_unset
        and found.is_repeatable
        and not in_own_child(lambda: _is_as_loaded(runs, case))
    ):
        raise InputError(f"A new copy of {routine.signature.name} gives another answer. {_HIDDEN_STATE}")

    case = dataclasses.replace(
        case,
        bindings={name.lower(): routine.path(path) for name, path in bindings.items()},
        private=_private(routine, case),
        unasked=_unasked(routine, case, given),
    )
    opaque = {path for path in case.scratch if getattr(routine.entity(path), "unsupported", None)}
    check_scratch(routine.signature.name, dataclasses.replace(case, scratch=case.scratch - opaque))
    sampler = Sampler(runs.new_program, True, lambda: runs.count_workers(case), _constants(routine, maker))
    notes = make_notes(runs, case, given, maker.walk, found)
    return FortranGold(
        routine.signature.name, case, _varied(runs, case, given), runs, found, notes=notes, sampler=sampler
    )


def _settle(runs: Runs, maker: CaseMaker, given: Given) -> tuple[Runs, Case, Survey]:
    """What the gold turns out to write may change the case, such as which aliases count. It then runs
    again."""
    changed: dict[str, Blank] = {}
    kept, case = set(given.kept), maker.make({}, given.kept)
    blanks = byte_count(value for value in case.values() if isinstance(value, Blank))
    inputs = byte_count(case.values()) - blanks
    require_host_memory(host_bytes_needed(inputs, blanks, is_sampled=True), "This comparison")
    printed = _try_once(runs, case)
    while True:
        tasks = [lambda: survey(runs, case), lambda: runs.count_blocks(case)]  # noqa: B023
        found, blocks = each_in_child(tasks, runs.count_workers(case))
        if isinstance(found, GoldError):
            raise GoldError(f"{found}{printed}")
        assert isinstance(found, Survey)
        # Against the standard, a routine may read its intent(out) array, and a model then lets it.
        unkept = {
            name for name in case.positions if isinstance(case[name], Blank) and name in given.data.values
        }
        rerun = bool(found.from_unset and unkept - kept)
        kept |= unkept if rerun else set()
        runs = dataclasses.replace(runs, blocks=blocks if isinstance(blocks, int) else 0)
        written = found.changed | _rewritten(runs, case, found.changed)
        changed |= written
        before, case = case, maker.make(changed, kept)
        is_spread_alike = all(
            np.shape(case[name]) == np.shape(before[name])
            for name in case.positions
            if not isinstance(case[name], Blank)
        )
        if not rerun and is_spread_alike and case.aliases == before.aliases:
            break
    allocated = frozenset(path for path in runs.state_paths(case) if isinstance(case[path], Blank))
    outputs = {case.aliases[path].base if path in case.aliases else path for path in written} - case.scratch
    case = dataclasses.replace(
        case, outputs=frozenset(outputs), lower_bounds={**case.lower_bounds, **found.lower_bounds}
    )
    return dataclasses.replace(runs, allocated=allocated), case, found


def _rewritten(runs: Runs, case: Case, changed: Collection[str]) -> dict[str, Blank]:
    """The arrays that the gold fills with what they hold already, as an earlier call may leave them."""
    read_only = {each.name for each in runs.routine.signature.buffers if each.intent == "in"}
    arrays = {
        path: Blank(value.shape, value.dtype, "F")
        for path, value in case.items()
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "fc"
        if path not in {*changed, *case.scratch, *case.aliases} and root_of(path) not in read_only
    }

    def names_changed() -> set[str]:
        return set(runs.new_program(UNTIED[0])(case | moved(case, UNTIED[0])))

    (found,) = each_in_child([names_changed], 1) if arrays else [set[str]()]
    return {path: each for path, each in arrays.items() if isinstance(found, set) and path in found}


def _try_once(runs: Runs, case: Case) -> str:
    """The one run that has no more than the user's time limit. Returns what it printed, for a message."""
    printed: list[str] = []
    try:
        in_child(
            lambda progress: runs.run_plainly(case),
            timeout=watchdog.limit(),
            printed=lambda text: printed.append(f"\nIt printed:\n{text}"),
        )
    except (GoldError, ChildDiedError) as error:
        # The builds with checks say more of any other failure.
        if str(error).startswith("hung"):
            raise GoldError("".join([f"The gold {error}", *printed])) from None
    return "".join(printed)


def _unasked(routine: GoldRoutine, case: Case, given: Given) -> frozenset[str]:
    """A capture holds every variable, but asks only for the values that the run itself has set."""
    read = filter(routine.variable, case.keys() - {*case.outputs, *case.scratch})
    loaded = State(routine.build)
    return frozenset(
        path
        for path in read
        if path not in given.data.values or (given.is_whole and is_same(loaded.read(path), case[path]))
    )


def _failure(error: GoldError, maker: CaseMaker | None, may_hide_state: bool) -> Exception:
    if NOT_BUILT in str(error):
        return InputError(f"{error}\n{SUPPLY_ADVICE}")
    lines = [about_the_gold(error)]
    if maker and (
        empty := [*maker.walk.absent, *(path for path, (_, spot) in maker.walk.leaves.items() if not spot)]
    ):
        lines.append(
            f"It mentions {', '.join(empty[:8])}{', ...' * (len(empty) > 8)}, which is not allocated. If it "
            f"reads that, give it values, as with --shape '{empty[0]}=N', or name a set-up routine."
        )
    return GoldError("\n".join([*lines, *[_HIDDEN_STATE] * may_hide_state]))


def _is_as_loaded(runs: Runs, case: Case) -> bool:
    """Whether the user's own copy gives what a new one does."""
    own = State(runs.routine.build, runs.routine.signature.qualified_name)
    own.build.image.setting("catches_crashes").value = True
    own.load(runs.start.given)
    try:
        new = runs.started("gold")
        first, second = (run_gold(functools.partial(runs.prepare, state), case)[0] for state in (new, own))
    except GoldError:
        return False
    return all(
        name in second and same_bits(first[name], second[name]) for name in first.keys() - runs.allocated
    )


def _private(routine: GoldRoutine, case: Case) -> dict[str, bool]:
    variables = {path: routine.variable(path) for path in sorted(case.outputs)}
    return {
        path: f"{each.owner}.{each.name}" in routine.usage.elsewhere
        for path, each in variables.items()
        if each and each.is_private
    }


def _varied(runs: Runs, case: Case, given: Given) -> list[str]:
    """A port may hold a variable as a constant, and what the set-up saw must stay as it saw it."""
    state = [
        path
        for path in runs.state_paths(case)
        if not getattr(variable := runs.routine.variable(path), "is_private", False)
        if path in case.outputs or (path in given.data.values and (np.ndim(case[path]) or not variable))
    ]
    return [path for path in dict.fromkeys([*case.positions, *state]) if path not in runs.start.setup_values]


def _constants(routine: GoldRoutine, maker: CaseMaker) -> list[float]:
    variables = {key: routine.catalog.variables[key] for key in routine.usage.variables}
    keys = [
        key for key, each in variables.items() if each.is_parameter and each.type == "real" and not each.rank
    ]
    return [
        *(literal.value for literal in routine.usage.literals),
        *(float(value) for key in keys if (value := maker.state.read(key)) is not None),
    ]
