"""The evidence for a repair, and the reason where there is none, in each format."""

from dataclasses import replace

from gradmend.core.findings import Evidence
from gradmend.frontends.batch.message import commit_message
from gradmend.report.github import workflow_commands
from gradmend.report.html.page import section_of
from gradmend.report.results import as_json, result_of
from gradmend.report.sarif import as_sarif
from gradmend.report.text import finding_text
from outcomes import outcome_in

PASSED = ("It trains.", "The gradients of `rnn` are those of the original, in every step.")
UNCHECKED = ("Not checked: memory.",)


def test_the_evidence_is_a_checklist(tmp_path):
    evidence = Evidence("verified", "rehearsal", "It raised.", PASSED, UNCHECKED)
    outcome = outcome_in(tmp_path, evidence=evidence)
    text = finding_text(outcome, outcome.findings[0], 60, with_diff=True).plain
    assert text.splitlines()[-5:] == [
        "     = verified by rehearsal under torch: It raised.",
        "       ✓ It trains.",
        "       ✓ The gradients of `rnn` are those of the original,",
        "         in every step.",
        "       - Not checked: memory.",
    ]
    assert '<li data-mark="-">Not checked: memory.</li>' in section_of(outcome, "")["markup"]
    assert "It raised.\n  ✓ It trains.\n" in commit_message(outcome)
    fix = as_json(result_of(outcome))["findings"][0]["fix"]
    assert (fix["passed"], fix["unchecked"]) == (PASSED, UNCHECKED)
    assert fix["evidence"].startswith("It raised. It trains. ")


def test_a_finding_without_a_patch_says_why(tmp_path):
    outcome, why = outcome_in(tmp_path), "Another loss needs that graph."
    finding = replace(outcome.findings[0], repair=None, accepted=False, why_no_patch=why)
    outcome.report.findings, outcome.report.edits = [finding], []
    result = result_of(outcome)
    assert f"= no patch: {why}" in finding_text(outcome, finding, 100, with_diff=True).plain
    assert f"No patch: </strong>{why}" in section_of(outcome, "")["markup"]
    assert f"no patch: {why}" in next(workflow_commands(result))
    assert as_json(result)["findings"][0]["why_no_patch"] == why
    assert as_sarif(result, [], "1")["runs"][0]["results"][0]["properties"]["whyNoPatch"] == why
