"""The filter that spares most files the analysis changes no finding."""

from golden_cases import CASES, lay_out
from gradmend.engine import survey
from gradmend.engine.examine import wanted
from gradmend.engine.options import Options
from gradmend.files.project import Project
from gradmend.static.search.triage import is_worth_running


def skips_a_file(case):
    files = (case.folder / "before").rglob("*.py")
    return not all(is_worth_running(Project(), str(path)) for path in files)


def told(found):
    findings = wanted(Project(), found.faults, Options())
    return [
        (one.rule, one.span, one.message, one.trace, getattr(one.fault, "cuts", ()))
        for one in findings
    ]


def test_the_golden_cases_have_the_same_findings_without_it(tmp_path, monkeypatch):
    lay_out(tmp_path, [case for case in CASES if skips_a_file(case)])
    files = sorted(str(path) for path in tmp_path.rglob("*.py"))
    filtered = survey.survey(Project([tmp_path]), files, Options(jobs=1))
    monkeypatch.setattr(survey, "is_worth_running", lambda project, path: True)
    whole = survey.survey(Project([tmp_path]), files, Options(jobs=1))

    assert len(filtered.analyses) < len(whole.analyses) == len(files)
    assert filtered.faults and told(filtered) == told(whole)
