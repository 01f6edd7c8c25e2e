"""Where use shows what an unseen object is, no name changes the findings or their repairs."""

import gradmend
import pytest
import restaging
from gradmend.static.guess import names
from harness import write_files

TEMPTING = (*restaging.TEMPTING, "dim", "from_pretrained")
ROLES = ("network", "measure", "updater", "source", "kept")
NEUTRAL = ("aaa", "bbb", "ccc", "ddd", "eee")
_START = """\
import torch
from elsewhere import load
{network}, {measure}, {source} = load()
{updater} = load({network}.parameters())
"""
_UPDATE = """\
    {updater}.zero_grad()
    value.backward()
    {updater}.step()
"""
_LOOP = "for x, y in {source}:\n    value = {measure}({network}(x), y)\n" + _UPDATE
# Each with the rules that it breaks.
PROGRAMS = {
    "right": ("{kept} = 0\n" + _LOOP + "    {kept} += value.item()\n", []),
    "total": ("{kept} = 0\n" + _LOOP + "    {kept} += value\n", ["loss-total"]),
    "list": ("{kept} = []\n" + _LOOP + "    {kept}.append(value)\n", ["kept-outputs"]),
    "hoisted": (
        "{kept} = {network}(torch.ones(2))\n" + _LOOP.replace("{network}(x)", "{kept}"),
        ["hoisted-forward"],
    ),
    "carried": (
        "{kept} = torch.zeros(2)\nfor x, y in {source}:\n    {kept} = {network}(x, {kept})\n"
        "    value = {measure}({kept}, y)\n" + _UPDATE,
        ["carried-state"],
    ),
}
# Each tempting name gets each role once.
NAMINGS = [(TEMPTING * 2)[start : start + len(ROLES)] for start in range(len(TEMPTING))]


def fixed(folder, program, naming):
    text = (_START + program).format(**dict(zip(ROLES, naming, strict=True)))
    path = write_files(folder, {"main.py": text}) / "main.py"
    result = gradmend.fix(path, verify=False)
    assert result.errors == ()
    return [(found.rule, found.line) for found in result.findings], path.read_text()


def test_each_guess_has_a_name_that_tempts_it():
    guesses = {key: one for key, one in vars(names).items() if isinstance(one, names.Guess)}
    dotted = [*TEMPTING, *(f"some.{name}" for name in TEMPTING)]
    assert guesses
    assert [key for key, one in guesses.items() if not any(map(one.pattern.search, dotted))] == []


@pytest.mark.parametrize("kind", PROGRAMS)
def test_names_change_nothing(kind, tmp_path, monkeypatch):
    program, rules = PROGRAMS[kind]
    findings, repaired = fixed(tmp_path, program, NEUTRAL)
    assert [rule for rule, _ in findings] == rules

    tempted, suggests = set(), names.NameGuesser.suggests

    def spying(guesser, guess, name, *others):
        if guess.pattern.search(name):
            tempted.add(guess)
        return suggests(guesser, guess, name, *others)

    monkeypatch.setattr(names.NameGuesser, "suggests", spying)
    misled = set()
    for naming in NAMINGS:
        expected = repaired
        for neutral, name in zip(NEUTRAL, naming, strict=True):
            expected = expected.replace(neutral, name)
        if fixed(tmp_path, program, naming) != (findings, expected):
            misled.add(naming)
    assert not misled
    assert len(tempted) >= 3, "these programs no longer reach the guesses"
