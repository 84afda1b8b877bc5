"""A suite's run as JUnit XML, which CI servers show. Only a match passes, and nothing is skipped."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hybrid.report import suite
from hybrid.report.record import Run
from hybrid.report.terminal import to_text
from hybrid.report.wording import printable


def to_junit(report: Run) -> bytes:
    root = Element("testsuites")
    cases = SubElement(root, "testsuite", name="hybrid", tests=str(len(report.checks)), skipped="0")
    parts = suite.split(report)
    for check in report.checks:
        part, seconds = parts[check.name], f"{check.seconds or 0:.3f}"
        case = SubElement(cases, "testcase", classname="hybrid", name=printable(check.name), time=seconds)
        if part.verdict == "match":
            details = SubElement(case, "system-out")
        else:
            message = printable(next(iter(suite.reasons(part)), part.verdict))
            tag = "failure" if part.verdict == "mismatch" else "error"
            details = SubElement(case, tag, type=suite.state(part), message=message)
        details.text = to_text(part)
        if warnings := suite.warnings(part):
            SubElement(case, "system-err").text = "\n".join(
                f"Warning: {printable(each)}" for each in warnings
            )
    cases.set("failures", str(len(cases.findall("*/failure"))))
    cases.set("errors", str(len(cases.findall("*/error"))))
    cases.set("time", f"{sum(check.seconds or 0 for check in report.checks):.3f}")
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))
