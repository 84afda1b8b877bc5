import dataclasses
import re
from xml.etree import ElementTree

import pytest

from hybrid.report.junit import to_junit
from hybrid.report.page import to_page
from hybrid.report.record import Check
from made_up import comparison, report, timed

UNTESTED = "Races and data movement were not tested. false does not work here."
ZERO = "The gold uses damping, and that is still zero."
COPIES = "One call copies 4,800 bytes to the device, and 0 back."
CHANGES = "The gold also changes count, in a module or a COMMON block."

RUN = report(
    comparison(timed(findings=[UNTESTED, COPIES]), check="a", findings=[ZERO]),
    comparison(timed(), check="b", findings=[ZERO]),
    comparison(timed(findings=[COPIES]), check="sound", findings=[CHANGES]),
    checks=[Check(name=name) for name in ("a", "b", "sound")],
)


@pytest.mark.parametrize(
    "render",
    [str, lambda run: re.sub("(?s)<details>.*?</details>", "", to_page(run))],
    ids=["terminal", "page"],
)
def test_what_weakens_a_match_is_in_plain_sight_and_routine_notes_are_not(render):
    text = render(RUN)

    assert "3 of 3 checks match. 2 of the matches have warnings." in text
    assert f"a: fast: {UNTESTED}" in text
    assert f"a, b: {ZERO}" in text
    assert COPIES not in text
    assert CHANGES not in text


def test_junit_has_the_warnings_of_each_check():
    cases = ElementTree.fromstring(to_junit(RUN)).findall("*/testcase")

    assert [case.findtext("system-err") for case in cases] == [
        f"Warning: {ZERO}\nWarning: fast: {UNTESTED}",
        f"Warning: {ZERO}",
        None,
    ]


def test_a_list_of_lines_takes_one_line():
    weak = dataclasses.replace(RUN.reports[2], findings=["Never reached:\n    a.f90:3\n    a.f90:4"])

    assert "Warning on sound: Never reached: a.f90:3 ...\n" in str(report(weak, checks=RUN.checks[2:]))
