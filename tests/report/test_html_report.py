import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from gradmend.core.faults import Leak, Place, Severed, Span
from gradmend.core.findings import Evidence, Moment
from gradmend.report.html.life import life_before
from gradmend.report.html.page import failed_section, page, section_of
from harness import PATIENCE
from outcomes import SCRIPT, VERIFIED, outcome_in

MARKUP = "<img src=x onerror=alert(1)>"


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_source_text_and_paths_stay_text(tmp_path):
    script = SCRIPT.replace("step()", f"step()  # </script>{MARKUP}")
    outcome = outcome_in(tmp_path, f"{MARKUP}.py", script, message=f"`{MARKUP}` {MARKUP}")
    parsed = Parsed(page([section_of(outcome, MARKUP), failed_section(MARKUP, MARKUP)]))
    names = [name for name, _ in parsed.tags]
    assert "img" not in names and names.count("script") == 1
    assert f"{MARKUP}.py:3:30" in parsed.text and f"</script>{MARKUP}" in parsed.text


def test_the_page_loads_nothing_from_elsewhere(tmp_path):
    text = page([section_of(outcome_in(tmp_path), "project")])
    assert not [tag for tag, values in Parsed(text).tags if {"src", "href"} & set(values)]
    assert "url(" not in text and "@import" not in text


def story(events):
    return " | ".join(
        " ".join(event.label for event in events if event.phase == phase) for phase in range(3)
    )


PLACE = Place(Span("train.py", 1, 0, 1, 1))


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({}, " | built freed stepped | reused raises"),
        ({"route": "reused"}, "built | used freed stepped | reused raises"),
        ({"route": "reused", "kind": "outdated"}, "built | used stepped | reused raises"),
        ({"route": "shared", "stepped_between": True}, " | built freed stepped reused raises | "),
        ({"route": "shared"}, " | built freed reused raises | "),
        (
            Leak(route="summed", built=PLACE, used=PLACE, loop=PLACE.span),
            " | built summed | built summed",
        ),
        (Severed(built=PLACE, used=PLACE, backward=PLACE), " | built cut no gradient | "),
    ],
)
def test_the_picture_follows_the_fault(tmp_path, changes, told):
    [finding] = outcome_in(tmp_path).findings
    fault = replace(finding.fault, **changes) if isinstance(changes, dict) else changes
    assert story(life_before(fault)) == told


def test_a_repair_is_drawn_as_it_ran_and_not_at_all_if_it_did_not(tmp_path):
    def rows(evidence):
        parsed = Parsed(section_of(outcome_in(tmp_path, evidence=evidence), "")["markup"])
        return dict(parsed.tags)["svg"]["aria-label"].split("; ")[1:]

    course = (Moment(0, "rebuilt", "patch"), Moment(1, "retained", "backward"))
    assert rows(VERIFIED._replace(course=course)) == ["repaired: rebuilt, retained"]
    assert rows(Evidence()) == rows(Evidence("inconclusive", "rehearsal")) == []


BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_browser_runs_the_filter_under_the_pages_own_policy(tmp_path):
    outcomes = [outcome_in(tmp_path, "first.py"), outcome_in(tmp_path, "second.py")]
    text = page([section_of(outcome, "project") for outcome in outcomes])
    (tmp_path / "page.html").write_text(text.replace("<input ", '<input value="second" '), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile, address = f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()
    done = subprocess.run(
        [BROWSER, *flags.split(), profile, address], capture_output=True, timeout=PATIENCE
    )
    shown = Parsed(done.stdout.decode())
    assert "1 of 2 shown" in shown.text
    assert ["hidden" in values for tag, values in shown.tags if tag == "article"] == [True, False]
