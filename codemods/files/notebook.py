"""A notebook as one program: its code cells in order, and the way back from text to cell."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..core.findings import Edit, Problem
from .document import Location, Replacement, line_and_column, narrowed, splice, split_lines
from .errors import MAX_CODE_SIZE, check_size
from .magics import as_python
from .notebook_json import NotebookFile
from .parsing import ParseError

_PROSE = ("markdown", "raw", "heading")


class _Region(NamedTuple):
    """Where the program has a cell's source, and one more line end."""

    cell: int  # its index in the notebook
    start: int
    end: int
    header: str  # the line before it, if the cell needs one to be Python


class _Program(NamedTuple):
    text: str
    unmasked: str  # as long as `text`, so that one offset serves both
    regions: list[_Region]
    notices: list[str]


class Notebook:
    def __init__(self, file: NotebookFile) -> None:
        self._file = file
        self._changed: dict[int, str] = {}  # sources, by the index of their cell
        self.obstacle: Problem | None = None  # why the edits that made this copy cannot be stored

    @cached_property
    def _program(self) -> _Program:
        return _assemble(self._file)

    @property
    def text(self) -> str:
        return self._program.text

    @property
    def notices(self) -> list[str]:
        return self._program.notices

    @property
    def skipped(self) -> list[str]:
        """The sources of the cells that may be run, and are no part of `text`."""
        read = {region.cell for region in self._program.regions}
        left = (cell for index, cell in enumerate(self._file.cells) if index not in read)
        return [cell.source for cell in left if cell.kind not in _PROSE]

    @property
    def replacements(self) -> list[Replacement]:
        return list(self._file.replacements(self._changed))

    @property
    def data(self) -> bytes:
        stored, done = memoryview(self._file.data), 0
        pieces: list[bytes | memoryview] = []
        for start, end, data in self.replacements:
            pieces += [stored[done:start], data]
            done = end
        return b"".join([*pieces, stored[done:]]) if pieces else self._file.data

    def _region_index(self, offset: int) -> int:
        return max(bisect_right(self._program.regions, offset, key=lambda r: r.start) - 1, 0)

    def locate(self, offset: int) -> Location:
        if not self._program.regions:
            return Location(None, 1, 1)
        cell, start, end, _ = self._program.regions[self._region_index(offset)]
        return Location(cell + 1, *line_and_column(self.text, max(start, min(offset, end)), start))

    def lines(self, cell: int | None) -> list[str]:
        if cell is None:
            return split_lines(self._program.unmasked)
        for index, start, end, _ in self._program.regions:
            if index == cell - 1:
                return split_lines(self._program.unmasked[start:end].removesuffix("\n"))
        return split_lines(self._file.cells[cell - 1].source)

    def patched(self, edits: Sequence[Edit]) -> Notebook:
        text, unmasked, regions, notices = self._program
        edits = [narrowed(edit, text) for edit in edits]
        by_region: dict[int, list[Edit]] = {}
        for edit in edits:
            by_region.setdefault(self._region_index(edit.start), []).append(edit)
        moved, shifted = 0, []
        for index, region in enumerate(regions):
            start = region.start + moved
            moved += sum(len(e.text) - (e.end - e.start) for e in by_region.get(index, []))
            shifted.append(region._replace(start=start, end=region.end + moved))
        copy = Notebook(self._file)
        copy._program = _Program(splice(text, edits), splice(unmasked, edits), shifted, notices)
        copy._changed, copy.obstacle = dict(self._changed), self.obstacle
        for index, own in by_region.items():
            copy.obstacle = copy.obstacle or self._obstacle(own, index, copy._program)
            if not copy.obstacle:
                cell, start, end, _ = shifted[index]
                copy._changed[cell] = copy._program.unmasked[start:end].removesuffix("\n")
        return copy

    def _obstacle(self, edits: list[Edit], index: int, after: _Program) -> Problem | None:
        """Edits that are right for the program may still be wrong for the cell that gets them."""
        text, unmasked, regions, _ = self._program
        if (
            not regions
            or edits[0].start < regions[index].start
            or edits[-1].end > regions[index].end
        ):
            message = "the repair would reach across the edge of a cell"
        elif any(text[start:end] != unmasked[start:end] for _, start, end, _ in edits):
            message = "the repair would change an IPython command"
        elif not _reads_the_same(after, after.regions[index]):
            message = "the cell would no longer run with the repair in it"
        else:
            return None
        cell, line, _ = self.locate(edits[0].start)
        return Problem(self._file.path, message, line, cell)


def _reads_the_same(program: _Program, region: _Region) -> bool:
    """Whether the cell, read afresh, would give the text that was analysed and verified."""
    source, text = (whole[region.start : region.end] for whole in (program.unmasked, program.text))
    try:
        return as_python(source) == (region.header, text)
    except ParseError:
        return False


def read_notebook(path: str, data: bytes) -> Notebook:
    file = NotebookFile(path, data)
    size = sum(len(cell.source) for cell in file.cells if cell.kind == "code")
    check_size(path, size, MAX_CODE_SIZE, "the code in its cells")
    return Notebook(file)


def _assemble(file: NotebookFile) -> _Program:
    if "python" not in file.language.lower():
        return _Program("", "", [], [f"skipped: its kernel is {file.language}, not Python"])
    masked, unmasked, regions, size = [], [], [], 0
    notices: list[str] = []
    for index, header, python in _python_cells(file, notices):
        start = size + len(header)
        regions.append(_Region(index, start, start + len(python), header))
        # A blank line parts the cells, so that a line added after one is not taken for a line
        # added before the next.
        masked += [header, python, "\n"]
        unmasked += [header, file.cells[index].source, "\n\n"]
        size = start + len(python) + 1
    return _Program("".join(masked), "".join(unmasked), regions, notices)


def _python_cells(file: NotebookFile, notices: list[str]) -> Iterator[tuple[int, str, str]]:
    for index, cell in enumerate(file.cells):
        if cell.kind not in ("code", *_PROSE):
            notices.append(f"cell {index + 1} was skipped: its cell_type is {cell.kind!r}")
        if not (cell.kind == "code" and cell.source.strip()):
            continue
        try:
            yield index, *as_python(cell.source + "\n")
        except ParseError as error:
            where = f"line {error.line}: " if error.line else ""
            notices.append(f"cell {index + 1} was skipped: {where}{error.message}")
