from dataclasses import replace

from gradmend.core.faults import DRIVER, Span
from gradmend.core.findings import Evidence, Note
from gradmend.report import wording
from gradmend.report.text import finding_text, patch_text
from outcomes import SCRIPT, outcome_in
from programs import notebook


def text_of(outcome, width=100):
    return finding_text(outcome, outcome.findings[0], width, with_diff=True).plain


def test_a_finding_tells_its_story_on_the_users_lines(tmp_path):
    assert text_of(outcome_in(tmp_path)).splitlines() == [
        "error[carried-state]: `hidden` carries a freed graph",
        "    --> train.py:3:30",
        "     |",
        "   3 |     out, hidden = rnn(batch, hidden)",
        "     |                   ------------------ built here",
        "     :",
        "   5 |     loss.backward()",
        "     |     --------------- freed here",
        "     :",
        "   3 |     out, hidden = rnn(batch, hidden)",
        "     |                              ^^^^^^ used again here",
        "     |",
        "     = assuming: optimizer trains rnn",
        "     = repair: Detach `hidden` after the step.",
        "   6 |     optimizer.step()",
        "   7 +     hidden = hidden.detach()",
        "     = verified by rehearsal under torch: It raised before; now it trains.",
    ]


def test_marks_stay_under_their_text_after_tabs_and_wide_characters(tmp_path):
    script = SCRIPT.replace("    ", "\t").replace("out", "出力")
    lines = text_of(outcome_in(tmp_path, content=script)).splitlines()
    assert lines[3:5] == [
        "   3 |     出力, hidden = rnn(batch, hidden)",
        "     |                    ------------------ built here",
    ]


def test_a_note_without_room_goes_below_its_marks(tmp_path):
    lines = text_of(outcome_in(tmp_path), width=48).splitlines()
    assert "     |                              ^^^^^^" in lines
    assert max(map(len, lines)) <= 48


def test_a_refuted_patch_is_not_shown_but_the_advice_is(tmp_path):
    text = text_of(outcome_in(tmp_path, evidence=Evidence("refuted", "run", "It stops learning.")))
    assert "hidden.detach()" not in text
    assert "refuted by a run of the real program: It stops learning." in text
    assert "advice: Detach it between steps." in text


def test_a_file_cannot_drive_the_terminal(tmp_path):
    script = SCRIPT.replace("loss.backward()", "loss.backward()  # \x1b[2J")
    assert "loss.backward()  # \ufffd[2J" in text_of(outcome_in(tmp_path, content=script))


def test_a_step_that_is_in_no_file_becomes_a_note(tmp_path):
    trace = (Note(Span(DRIVER, 1, 0, 1, 5), "called again"),)
    text = text_of(outcome_in(tmp_path, trace=trace))
    assert "= note: called again" in text
    assert "^^^^^^" in text


def test_a_notebook_is_shown_by_cell(tmp_path):
    outcome = outcome_in(tmp_path, "train.ipynb", notebook(SCRIPT))
    assert "--> train.ipynb:cell 3:3:30" in text_of(outcome)
    lines = patch_text(outcome).plain.splitlines()
    assert (lines[0], lines[-1]) == (
        "    ::: train.ipynb:cell 3",
        "   7 +     hidden = hidden.detach()",
    )


def test_the_summary_names_the_flag_for_inconclusive_repairs(tmp_path):
    outcome = outcome_in(tmp_path, evidence=Evidence("inconclusive", "rehearsal", "Not shown."))
    assert wording.summary(replace(outcome, action="fix")) == (
        "1 finding in 1 file. 0 repaired, 1 left. "
        "--allow-unverified takes 1 inconclusive repair too."
    )
