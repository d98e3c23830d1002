"""Delimited tables as people save them: any separator, titles, quotes, padding, empty rows."""

import csv
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from portab.arrays import Indices, Strings
from portab.arrow import equals
from portab.errors import InputError
from portab.files.cells import Rows, cell_lengths, join_strings
from portab.files.reading import LineBlocks
from portab.parallel import Workers

Result = TypeVar("Result")
Recogniser = Callable[[list[str]], bool]
Namer = Callable[[list[str]], list[str] | None]

MOST_COLUMNS = 20_000
_MOST_LINES_IN_CELL = 20
_SEPARATORS = ("\t", ",", ";", "|", " ")
_UNIT_SEPARATOR = "\x1f"


def plain_name(column: str) -> str:
    """A column's name without the case, spaces and marks that vary between copies of a file."""
    return column.lstrip("#").strip().lower().replace(" ", "_").replace("-", "_")


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        try:
            quoted = csv.reader(
                [line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True
            )
            return [cell.strip() for cell in next(quoted)]
        except csv.Error:
            pass  # a stray quote is text
    return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]


def _single_spaced(block: bytes) -> bytes:
    """Without the spaces that only line up columns."""
    if not (b"  " in block or b" \n" in block or b"\n " in block or block.startswith(b" ")):
        return block
    data = np.frombuffer(block, np.uint8)
    before = np.roll(data, 1)  # a block ends in a newline, which so comes before its first byte
    padding = (data == ord(" ")) & ((before == ord(" ")) | (before == ord("\n")))
    return bytes(data[~padding].data).replace(b" \n", b"\n")


class TextTable:
    """Finds the header on construction; the rows can then be read once.

    `is_header` judges a line's cells. `name_columns` may accept a line as the first row of a table
    without a header. `expected` tells the user what a header needs, once `titles` other lines
    have passed.
    """

    def __init__(
        self,
        path: str | LineBlocks,
        is_header: Recogniser,
        expected: str,
        name_columns: Namer | None = None,
        *,
        checksum: bool = False,
        surplus_cells: bool = False,
        titles: int | None = 50,
    ) -> None:
        self.source = LineBlocks(path, checksum=checksum) if isinstance(path, str) else path
        self.path = self.source.path
        self.preamble: list[str] = []
        self.columns: list[str] = []
        self.has_header = True
        self.last_row_is_short = False
        self._separator = "\t"
        self._surplus_cells = surplus_cells
        self._most_titles = sys.maxsize if titles is None else titles
        self._blocks = iter(self.source)
        self._find_header(is_header, expected, name_columns)

    def _find_header(self, is_header: Recogniser, expected: str, namer: Namer | None) -> None:
        titles: list[str] = []
        for block in self._blocks:
            start = 0
            while start < len(block) and len(titles) <= self._most_titles:
                end = block.index(b"\n", start) + 1
                line = self._text(block[start : end - 1], len(self.preamble) + 1)
                if not line.startswith("##") and self._starts_table(line, is_header, namer):
                    self._first_line = len(self.preamble) + 1 + self.has_header
                    rest = block[end if self.has_header else start :]
                    self._blocks = itertools.chain([rest], self._blocks)
                    return
                self.preamble.append(line)
                if line.strip(' \t,;|"') and not line.lstrip('"').startswith("#"):
                    titles.append(line)
                start = end
            if len(titles) > self._most_titles:
                break
        found = f"no header found; the table starts {titles[0][:80]!r}" if titles else "no rows"
        raise InputError(f"{self.path}: {found}. {expected}")

    def _starts_table(self, line: str, is_header: Recogniser, namer: Namer | None) -> bool:
        for separator in [each for each in _SEPARATORS if each in line] or ["\t"]:
            cells = _split(line, separator)
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) > MOST_COLUMNS:
                raise InputError(f"{self.path}: over {MOST_COLUMNS:,} columns. Keep those needed.")
            if cells and is_header(cells):
                self.columns, self._separator = cells, separator
                return True
            if cells and namer and not line.startswith("#") and (names := namer(cells)):
                self.columns, self._separator, self.has_header = names, separator, False
                return True
        return False

    def _text(self, data: bytes, line: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.path}, line {line}: this is not UTF-8 text. Save the table as UTF-8."
            ) from None

    def cells_of(self, line: str) -> list[str]:
        return _split(line, self._separator)

    def find(self, *names: str) -> str | None:
        """The column called by the first of these names that the table has."""
        plain = [plain_name(column) for column in self.columns]
        for name in map(plain_name, names):
            if plain.count(name) > 1:
                raise InputError(f"{self.path}: two columns are called {name!r}. Remove one.")
            if name in plain:
                return self.columns[plain.index(name)]
        return None

    def column(self, *names: str) -> str:
        found = self.find(*names)
        if found is None:
            raise InputError(
                f"{self.path}: no column is called {names[0]!r}. "
                f"The columns are: {', '.join(self.columns[:40])}."
            )
        return found

    def map(
        self, names: Iterable[str], convert: Callable[[Rows], Result], workers: Workers
    ) -> Iterator[Result]:
        """Convert the rows block by block, so that the text never has to fit in memory."""
        wanted = list(dict.fromkeys(names))

        def work(numbered: tuple[bytes, Indices, bool]) -> Result:
            block, lines, unfinished = numbered
            try:
                return convert(self._parse(wanted, block, lines))
            except InputError as error:
                if unfinished and "truncated" not in str(error):
                    raise InputError(
                        f"{error} The file ends there, and may be truncated."
                    ) from None
                raise

        return workers.map(work, self._numbered())

    def read(self, names: Iterable[str]) -> Rows:
        names = list(names)
        parts = list(self.map(names, lambda rows: rows, Workers(1)))
        columns = {name: join_strings(part[name] for part in parts) for name in names}
        return Rows(self.path, np.concatenate([part.lines for part in parts]), columns)

    def head(self, names: Iterable[str], size: int) -> Rows:
        """The rows in about the first `size` bytes, which a later read still gives."""
        blocks: list[bytes] = []
        while sum(map(len, blocks)) < size and (block := next(self._blocks, None)) is not None:
            blocks.append(block)
        self._blocks = itertools.chain(blocks, self._blocks)
        text = b"".join(blocks)
        lines = self._first_line + np.arange(text.count(b"\n"))
        return self._parse(list(dict.fromkeys(names)), text, lines)

    def _numbered(self) -> Iterator[tuple[bytes, Indices, bool]]:
        """Each block, its line numbers, and whether it is a last line without a newline."""
        line = self._first_line
        for block in self._blocks:
            count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            if unfinished := not self.source.ends_in_newline and count == 1:
                last = block[:-1].decode(errors="replace")
                self.last_row_is_short = len(self.cells_of(last)) < len(self.columns)
            yield block, np.arange(line, line + count), unfinished
            line += count

    def _parse(self, names: list[str], block: bytes, lines: Indices) -> Rows:
        places = [self.columns.index(name) for name in names]
        cells = None
        if not (b"#" in block and (block.startswith(b"#") or b"\n#" in block)):
            cells = self._parse_regular(block, len(lines), places)
        if cells is None:
            mended = self._mend(block, lines, max(places))
            cells = parse_cells(mended, len(self.columns), places, _UNIT_SEPARATOR)
        filled = np.logical_or.reduce([cell_lengths(column) > 0 for column in cells])
        # Files joined with `cat` repeat their header.
        if self.has_header and equals(cells[0], names[0]).any():
            same = [equals(column, name) for name, column in zip(names, cells, strict=True)]
            filled &= ~np.logical_and.reduce(same)
        rows = Rows(self.path, lines, dict(zip(names, cells, strict=True)))
        return rows if filled.all() else rows.take(np.flatnonzero(filled))

    def _parse_regular(self, block: bytes, count: int, places: list[int]) -> list[Strings] | None:
        if self._separator == " ":
            block = _single_spaced(block)
        try:
            cells = parse_cells(block, len(self.columns), places, self._separator, b'"' in block)
        except pa.ArrowInvalid:
            return None
        if len(cells[0]) != count:
            return None
        padded = (self._separator != " " and b" " in block) or b"\xc2" in block
        return [pc.utf8_trim_whitespace(column) for column in cells] if padded else cells

    def _mend(self, block: bytes, lines: Indices, last_used: int) -> bytes:
        """Give every line the header's number of cells, where that leaves no doubt."""
        width, mended = len(self.columns), []
        text = self._text(block, lines[0] if len(lines) else 0).replace(_UNIT_SEPARATOR, " ")
        texts = text.split("\n")
        for place, number in enumerate(lines.tolist()):
            if texts[place].count('"') % 2 and self._separator != " ":
                self._join_quoted(texts, place)
            line = texts[place]
            comment = line.startswith(("#", "```")) and not line.startswith(("#NA", "#N/A"))
            cells = [] if comment else self.cells_of(line)
            if cells and len(cells) != width:
                cells = self._fit(cells, line, number, last_used)
            mended.append(_UNIT_SEPARATOR.join(cells) + "\n")
        return "".join(mended).encode()

    def _join_quoted(self, texts: list[str], start: int) -> None:
        """Put a row whose quoted cell holds line breaks on its first line."""
        width = len(self.columns)
        for end in range(start + 1, min(len(texts), start + _MOST_LINES_IN_CELL)):
            if texts[end].count('"') % 2:
                parts = texts[start : end + 1]
                # Two stray quotes must not swallow the rows between them.
                whole_rows = sum(part.count(self._separator) + 1 >= width for part in parts)
                if whole_rows < 2 and len(self.cells_of(" ".join(parts))) == width:
                    texts[start : end + 1] = [" ".join(parts), *[""] * (end - start)]
                return

    def _fit(self, cells: list[str], line: str, number: int, last_used: int) -> list[str]:
        width = len(self.columns)
        if not any(cells):
            return []
        if len(cells) > width and (self._surplus_cells or not any(cells[width:])):
            return cells[:width]
        if self._separator == "\t" and len(line.split()) == width:
            return line.split()
        # Editors strip trailing tabs. Between spaces, though, any cell could be the missing one.
        short = min(last_used, 3) < len(cells) < width
        if short and self._separator != " " and not line.count('"') % 2:
            return cells + [""] * (width - len(cells))
        raise InputError(
            f"{self.path}, line {number}: {len(cells)} cells where the table has {width} columns. "
            "The file may be truncated; otherwise correct or remove the line."
        )


def parse_cells(
    block: bytes, width: int, places: Sequence[int], separator: str, quoted: bool = False
) -> list[Strings]:
    """Some columns of regular lines, as text. An empty line gives empty cells."""
    if not block:
        return [join_strings([]) for _ in places]
    names = [str(place) for place in places]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=len(block) + 1,
            column_names=[str(place) for place in range(width)],
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char='"' if quoted else False, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=not block.isascii(),
        ),
    )
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in table.columns
    ]
