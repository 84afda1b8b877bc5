"""A report as HTML that needs no other file and runs no script.

The page is built as a tree of elements, so what a user supplied can only ever be text.
"""

import base64
from collections.abc import Iterable, Iterator
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from hybrid.report import figures, suite, summary, tables, wording
from hybrid.report.record import Changes, Comparison, Run

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MARKED_WORDS = {"match", "mismatch", "inconclusive", "not_run", "regression", "error"}
_KEY = (
    "The gold is the trusted routine, and a port claims to do its job. Only a port that matches is timed. "
    "Compute is the median time of the computation alone, and spread is the distance between its quartiles. "
    "A speedup is the gold's time over the port's. With transfers, the port's time includes copying each "
    "call's inputs to the device and its outputs back. The truth is the computation in higher precision. "
    "Of limit is a kernel's share of the device's measured copy rate or arithmetic rate, whichever is larger."
)

_Parts = Iterator[Element]


def to_page(report: Run) -> str:
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        _tag("title", f"{report.verdict}: {summary.subject(report)}"),
    )
    return f"<!doctype html>\n{_html(_tag('html', head, _tag('body', _article(report)), lang='en'))}\n"


def to_fragment(report: Run) -> str:
    """For a notebook. Its styles touch nothing outside it."""
    return _html(_article(report))


def _article(report: Run) -> Element:
    style = _tag("style", resources.files(__package__).joinpath("page.css").read_text())
    # The last two classes stop a notebook from reading dollar signs as mathematics.
    return _tag("article", style, *_parts(report), class_="hybrid-report tex2jax_ignore mathjax_ignore")


def _parts(report: Run) -> _Parts:
    checks = suite.split(report)
    yield _tag(
        "header",
        _tag("h1", _tag("strong", report.verdict.capitalize()), " ", _tag("span", summary.subject(report))),
        *(_suite_outcome(report, checks) if checks else _outcome(report)),
        class_=report.verdict,
    )
    if report.baseline:
        yield from _changes(report.baseline)
    if report.errors and not checks:
        yield _tag("h2", "Not judged")
        yield from _list(report.errors)
    if checks:
        yield from _suite(checks)
    elif len(report.reports) == 1:
        yield from _one_problem(report, report.reports[0])
    elif report.reports:
        yield from _several_problems(report)
    yield _tag("h2", "Environment")
    facts = tables.environment(report.environment)
    yield _tag(
        "dl", *(_tag(kind, text) for fact in facts for kind, text in zip(("dt", "dd"), fact, strict=True))
    )
    yield _tag("footer", _KEY, class_="quiet")


def _outcome(report: Run) -> _Parts:
    yield from (_tag("p", sentence) for sentence in summary.outcome(report))
    yield from (_tag("p", sentence, class_="quiet") for sentence in summary.conditions(report))


def _suite_outcome(report: Run, checks: suite.Parts) -> _Parts:
    yield _tag("p", suite.tally(checks))
    marks = (
        _tag("a", href=f"#check-{number}", title=f"{name}: {suite.state(part)}", class_=suite.state(part))
        for number, (name, part) in enumerate(checks.items())
    )
    yield _tag("nav", *marks)
    notes = [*summary.emulation(report), *summary.caveats(report)]
    yield from (_tag("p", sentence, class_="quiet") for sentence in notes)


def _suite(checks: suite.Parts) -> _Parts:
    """The table, whose names lead to each check's details. Those that need work come first, and open."""
    anchors = {name: f"check-{number}" for number, name in enumerate(checks)}
    yield _tag("h2", "Checks")
    (table,) = _table(suite.table(checks))
    for row, anchor in zip(table.findall(".//tbody/tr"), anchors.values(), strict=True):
        row[0].append(_tag("a", row[0].text or "", href=f"#{anchor}"))
        row[0].text = None
    yield table
    if warnings := suite.all_warnings(checks):
        yield _tag("h2", "Warnings")
        yield from _list(warnings)

    yield _tag("h2", "Each check")
    for name, part in (suite.failures(checks) | checks).items():
        details = _tag("details", _tag("summary", _cell("span", suite.state(part)), " ", name))
        # A browser opens the details that hold the target of a link.
        details.append(_tag("div", *_check(part), id=anchors[name]))
        if part.verdict != "match":
            details.set("open", "")
        yield details


def _check(part: Run) -> _Parts:
    yield from _list(part.errors)
    if part.sweep and part.reports:
        yield from _table(tables.overview(part))
        yield from _list([*summary.crossover(part), *summary.sweep_notes(part)])
        yield from _figures(_timing_panels(part))
    elif part.reports:
        yield _tag("p", wording.title(part.reports[0]))
        yield from _results(part.reports[0])
        yield from _table(tables.stages(part.reports[0]))
    if part.environment.command:
        yield _tag("p", _tag("code", part.environment.command), class_="quiet")


def _one_problem(report: Run, comparison: Comparison) -> _Parts:
    yield _tag("h2", "Results")
    yield from _results(comparison)
    yield from _figures([*_timing_panels(report), *figures.pattern_panels(comparison)])
    if stages := tables.stages(comparison):
        yield _tag("h2", "Every stage, on the first pass and on later ones")
        yield from _table(stages)


def _several_problems(report: Run) -> _Parts:
    sweep = report.sweep
    yield _tag("h2", f"The sweep over {sweep.name}" if sweep else "Problems")
    crossovers = tables.crossovers(sweep) if sweep else []
    yield _tag("div", *_table(tables.overview(report)), *_table(crossovers), class_="tables")
    if sweep:
        yield from _list(summary.sweep_notes(report))
    yield from _figures(_timing_panels(report))

    yield _tag("h2", "Each size" if sweep else "Each problem")
    first_fault = next((each for each in report.reports if each.verdict == report.verdict != "match"), None)
    for comparison in report.reports:
        # The sizes of a sweep share one kind of matrix.
        has_pattern = not sweep or comparison is report.reports[-1]
        details = _tag(
            "details",
            _tag("summary", _cell("span", comparison.verdict), " ", wording.title(comparison)),
            *_results(comparison),
            *_table(tables.stages(comparison)),
            *_figures(figures.pattern_panels(comparison) if has_pattern else []),
        )
        if comparison is first_fault:
            details.set("open", "")
        yield details


def _timing_panels(report: Run) -> list[figures.Panel]:
    """Empty where only the gold was timed."""
    if not any(map(summary.fastest, report.reports)):
        return []
    return [*figures.speed_panels(report), *figures.stage_panels(report), *figures.roofline_panels(report)]


def _results(comparison: Comparison) -> _Parts:
    yield from _table(tables.results(comparison))
    yield from _table(tables.steps(comparison))
    yield from _list(summary.notes(comparison))
    yield from (_tag("p", line, class_="quiet") for line in summary.context(comparison))
    yield from _figures([*figures.step_panels(comparison), *figures.error_panels(comparison)])


def _changes(baseline: Changes) -> _Parts:
    has_regressed = any(change.regression for change in baseline.changes)
    yield _tag("h2", "Regression", class_="word regression") if has_regressed else _tag("h2", "No regression")
    yield _tag("p", summary.changes(baseline))
    yield from _list(baseline.warnings)
    yield from _table(tables.changes(baseline))


def _figures(panels: list[figures.Panel]) -> _Parts:
    if panels:
        yield _tag("div", *map(_figure, panels), class_="figures")


def _figure(panel: figures.Panel) -> Element:
    picture = base64.b64encode(figures.render([panel], "svg")).decode()
    return _tag(
        "figure",
        _tag("h3", panel.title),
        _tag("img", src=f"data:image/svg+xml;base64,{picture}", alt=panel.title),
        _tag("figcaption", panel.caption, class_="quiet"),
    )


def _table(rows: tables.Rows) -> _Parts:
    def line(name: str, cells: list[str]) -> Element:
        are_words = [title in tables.TITLES_OF_WORDS for title in rows[0]]
        return _tag("tr", *(_cell(name, *cell) for cell in zip(cells, are_words, strict=True)))

    if rows:
        body = _tag("tbody", *(line("td", row) for row in rows[1:]))
        yield _tag(
            "div", _tag("table", _tag("thead", line("th", rows[0])), body), class_="table", tabindex="0"
        )


def _cell(name: str, text: str, is_word: bool = True) -> Element:
    classes = ["word" if is_word else "number", *_MARKED_WORDS & {text}]
    return _tag(name, text, class_=" ".join(classes))


def _list(items: Iterable[str]) -> _Parts:
    if entries := [_tag("li", item) for item in items]:
        yield _tag("ul", *entries)


def _tag(tag: str, /, *children: Element | str, **attributes: str) -> Element:
    element = Element(tag, {key.rstrip("_"): wording.printable(value) for key, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + wording.printable(child)
        else:
            element.text = (element.text or "") + wording.printable(child)
    return element


def _html(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")
