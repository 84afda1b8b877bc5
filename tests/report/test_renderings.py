import base64
import dataclasses
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest
from matplotlib.figure import Figure

import made_up
from hybrid.report import figures, summary
from hybrid.report.maps import map_of_mask
from hybrid.report.page import to_page
from hybrid.report.record import Change, Changes, Environment, Result, Sweep
from made_up import comparison, report, timed, wrong


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][0] not in ("style", "title") and data.strip():
            self.texts.append(data)

    @property
    def pictures(self):
        images = [attributes for tag, attributes in self.tags if tag == "img"]
        return {image["alt"]: _words(base64.b64decode(image["src"].partition(",")[2])) for image in images}


def _words(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def _drawn(panel):
    axes = Figure().add_subplot()
    panel.draw(axes)
    return axes


def test_a_page_has_the_verdict_first_and_needs_nothing_else():
    pattern = map_of_mask("matrix", np.eye(5, dtype=bool))

    page = Page(to_page(report(comparison(timed(), wrong(), pattern=pattern))))

    assert page.texts[:3] == ["Mismatch", "relax on Test GPU", "faulty does not match the gold."]
    assert {"10.0 µs", "100x", "20.0x", "Test CPU"} <= set(page.texts)
    assert list(page.pictures) == [
        "Where faulty is wrong",
        "Time for one call",
        "Time by stage",
        "Roofline",
        "The matrix's pattern",
    ]
    links = [
        value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")
    ]
    assert all(link.startswith("data:image/svg+xml;base64,") for link in links)


def test_a_notebook_gets_a_fragment():
    run = report(comparison(Result(name="kernel", ran_on="emulator", verdict="match")))

    fragment = Page(run._repr_html_())

    assert fragment.tags[0][0] == "article"
    assert fragment.texts[2:4] == [
        "kernel matches the gold.",
        "Kernels were checked on the CPU emulator, which never times them.",
    ]


@pytest.mark.parametrize(
    ("run", "sentences"),
    [
        (
            report(comparison(timed("twin", 1e-6, ran_on="cpu"), timed(), timed("slow", 1e-4))),
            [
                "All 3 ports that ran match the gold.",
                "The fastest that matches on the GPU, fast, runs at 100x the gold's speed on compute alone, "
                "and 20.0x with transfers.",
            ],
        ),
        (
            report(
                comparison(timed(), problem={"file": "a/b.mtx"}),
                comparison(wrong(), problem={"file": "c.mtx"}),
            ),
            ["faulty does not match the gold on 1 of 2 problems: c.mtx."],
        ),
        (report(comparison(timed()), errors=["No such file."]), ["No port was shown to be wrong, but"]),
    ],
)
def test_the_outcome_in_words(run, sentences):
    assert " ".join(summary.outcome(run)).startswith(" ".join(sentences))


def test_a_sweep_draws_each_speedup_at_its_size():
    run = made_up.sweep({10: [timed(seconds=2e-3)], 100: [timed(seconds=1e-4)], 900: [timed(), wrong()]})

    compute, with_transfers = map(_drawn, figures.speed_panels(run))

    def points(axes):
        return next(line for line in axes.lines if line.get_label() == "fast").get_xydata()

    np.testing.assert_allclose(points(compute), [[10, 0.5], [100, 10], [900, 100]])
    np.testing.assert_allclose(points(with_transfers)[-1], [900, 20])
    assert [line.get_xdata()[0] for line in compute.lines if line.get_label() == "mismatch"] == [900]
    assert [text.get_text() for text in compute.texts] == ["GPU wins from 100"]


def test_a_kernel_sits_under_the_roofline_at_its_own_rates():
    (panel,) = figures.roofline_panels(report(comparison(timed())))

    slope, ceiling, kernel = (line.get_xydata() for line in _drawn(panel).lines)

    np.testing.assert_allclose(kernel, [[0.25, 200]])
    np.testing.assert_allclose(slope[:, 1] / slope[:, 0], 2000)
    np.testing.assert_allclose(ceiling[0], [25, 50_000])


def test_an_error_map_counts_indices_as_the_routine_declares_them():
    errors = map_of_mask("u", np.ones((3, 5), bool), (0, -2))
    (panel,) = figures.error_panels(comparison(dataclasses.replace(wrong(), error_maps=[errors])))

    axes = _drawn(panel)

    assert [label.get_text() for label in axes.get_yticklabels()] == ["0", "1", "2"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["-2", "0", "2"]


def test_the_figure_of_a_mismatch_is_red_along_the_wrong_row():
    pixels = matplotlib.image.imread(io.BytesIO(figures.main_figure(report(comparison(wrong())), "png")))

    rows, columns = np.nonzero((pixels[..., 0] > 0.6) & (pixels[..., 1] < 0.2))

    assert rows.min() > 0.75 * len(pixels)
    assert np.ptp(columns) > 30 * np.ptp(rows)


@pytest.mark.parametrize(
    "run",
    [
        report(errors=["No such file."]),
        report(comparison(timed(seconds=1e-300, flop_rate=0.0, byte_rate=1e308), gold=None)),
        made_up.sweep({size: [Result(name="k", ran_on="emulator", verdict="match")] for size in (1, 2)}),
    ],
)
def test_a_run_with_little_to_draw_still_has_a_figure_and_a_page(run):
    assert f"{run.verdict.capitalize()}: {summary.subject(run)}" in _words(figures.main_figure(run, "svg"))
    assert Page(to_page(run)).texts[0] == run.verdict.capitalize()


@pytest.mark.parametrize("text", ["<script>[red]$\\x{$", "_[/]\"'></style>&lt;"])
def test_what_a_user_supplied_stays_text(text):
    def run(text):
        results = [timed(text, method=text), wrong(f"{text}2", text)]
        return report(
            comparison(
                *results, routine=text, problem={"file": text, text: text}, findings=[text], sweep_size=5
            ),
            environment=Environment(device=text, command=text, versions={text: text}),
            errors=[text],
            sweep=Sweep(name=text, sizes=[5]),
            baseline=Changes(
                file=text,
                compared=1,
                changes=[Change(subject=text, field=text, old=text, new=None, regression=False)],
                warnings=[text],
            ),
        )

    page, ordinary = Page(to_page(run(text))), Page(to_page(run("WORD")))

    assert [tag for tag, _ in page.tags] == [tag for tag, _ in ordinary.tags]
    assert page.texts == [each.replace("WORD", text) for each in ordinary.texts]
    assert text[-14:] in " ".join(page.pictures[f"Where {text}2 is wrong"])
    assert str(run(text)).count(text) == str(run("WORD")).count("WORD")


def test_a_name_can_neither_steer_a_terminal_nor_forge_a_verdict():
    name = "a\x1b[2J\rb\udcff\nVerdict: match"
    run = report(dataclasses.replace(comparison(wrong()), problem={"file": name}))

    lines = str(run).splitlines()

    assert r"relax: file a\x1b[2J\rb\udcff" in lines
    assert [line for line in lines if line.startswith("Verdict")] == ["Verdict: mismatch"]
