"""What the directives of a port say, as far as its routine reaches."""

import dataclasses
import re
from collections.abc import Collection

from hybrid.check.ports.fortran_sources import PortSources
from hybrid.languages.fortran.interface.catalog import Catalog
from hybrid.languages.fortran.interface.usage import find_usage
from hybrid.languages.fortran.text.directives import declared_variables, directives_of, procedure_at
from hybrid.languages.fortran.text.draft import Draft
from hybrid.languages.fortran.text.workarounds import keep_updates

_COPYING = ("copy", "copyin", "copyout", "pcopy", "pcopyin", "pcopyout", "map")


class Reached:
    def __init__(self, port: PortSources, dialect: str | None) -> None:
        self._port = port
        self.procedures = {name for _, name in find_usage(port.catalog, [port.routine]).procedures}
        drafts = [Draft(unit.text, unit.form, dialect == "omp") for unit in port.catalog.units]
        self.asks_thread_number = any(
            procedure_at(draft, draft.code.count("\n", 0, found.start())) in self.procedures
            for draft in drafts
            for found in re.finditer(r"\bomp_get_(thread|team)_num *\(", draft.code)
        )
        self.directives = [
            each
            for draft in drafts
            for each in directives_of(draft)
            if each.dialect == dialect and procedure_at(draft, each.row) in self.procedures
        ]
        self.offloads = any(dialect == "acc" or each.has("target") for each in self.directives)

    def names(self, *clauses: str) -> set[str]:
        return {name.partition("%")[0] for each in self.directives for name in each.names(*clauses)}

    @property
    def releases_components(self) -> bool:
        return any(
            "%" in name
            for each in self.directives
            if each.has("exit")
            for name in each.names("copyout", "delete")
        )

    @property
    def expects_resident_arrays(self) -> bool:
        """A port that wants its arrays present, and copies none itself, leaves that to its caller."""
        catalog = self._port.catalog
        arrays = {each.name for each in catalog.routine(self._port.routine).arguments if each.rank}
        arrays = arrays or {each.name for each in catalog.variables.values() if each.rank}
        asks = arrays & self.names("present") or "present" in self.names("default")
        return bool(asks) and not arrays & self.names(*_COPYING)


def for_gfortran(catalog: Catalog) -> tuple[Catalog, Collection[str]]:
    """With each OpenACC update in a form that gfortran obeys, and the variables for which that was needed."""
    drafts = [Draft(unit.text, unit.form) for unit in catalog.units]
    variables = [catalog.variables.get(key) for draft in drafts for key in declared_variables(draft, "acc")]
    declared = {each.name for each in variables if each and not each.storage}
    mended = {name for draft in drafts if declared for name in keep_updates(draft, declared)}
    units = (
        dataclasses.replace(unit, text=draft.edited([]))
        for unit, draft in zip(catalog.units, drafts, strict=True)
    )
    return dataclasses.replace(catalog, units=tuple(units)) if mended else catalog, mended
