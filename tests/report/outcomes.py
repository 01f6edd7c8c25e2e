"""Outcomes built by hand, so that the reports' tests do not depend on any rule's wording."""

from dataclasses import replace

from gradmend.core.faults import Place, Reuse, Span
from gradmend.core.findings import Edit, Evidence, Finding, Note, Repair, Report
from gradmend.files.project import Project
from gradmend.report.outcome import Outcome
from harness import write_files

SCRIPT = """\
hidden = None
for batch in batches:
    out, hidden = rnn(batch, hidden)
    loss = criterion(out)
    loss.backward()
    optimizer.step()
"""
VERIFIED = Evidence("verified", "rehearsal", "It raised before; now it trains.")


def span_of(source, text, after=""):
    start = source.text.index(text, source.text.index(after) + len(after))
    return Span(source.path, *source.position(start), *source.position(start + len(text)))


def carried_state(source, evidence=VERIFIED):
    built = span_of(source, "rnn(batch, hidden)")
    used = span_of(source, "hidden", after="rnn(")
    backward = span_of(source, "loss.backward()")
    step = span_of(source, "optimizer.step()")
    fault = Reuse(
        kind="freed",
        route="carried",
        built=Place(built),
        used=Place(used),
        expiry=Place(backward),
        backward=Place(backward),
        step=Place(step),
        assumptions=("optimizer trains rnn",),
    )
    end = source.extent(step)[1]
    edit = Edit(source.path, end, end, "\n    hidden = hidden.detach()")
    return Finding(
        "carried-state",
        "error",
        used,
        "`hidden` carries a freed graph",
        (Note(built, "built here"), Note(backward, "freed here"), Note(used, "used again here")),
        fault,
        "Detach it between steps.",
        Repair("Detach `hidden` after the step.", "cut", (edit,), evidence),
        accepted=evidence.verdict == "verified",
    )


def outcome_in(folder, name="train.py", content=SCRIPT, evidence=VERIFIED, **changes):
    path = str(write_files(folder, {name: content}) / name)
    project = Project([str(folder)])
    finding = replace(carried_state(project.source(path), evidence), **changes)
    report = Report([finding], edits=list(finding.repair.edits) if finding.accepted else [])
    return Outcome("diff", project, report, (path,), (str(folder),), str(folder))
