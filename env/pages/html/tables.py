"""Tables as text: one line a row, `a | b | c`."""

import re

import lxml.html
from lxml.html import HtmlElement

from .tree import BLOCKS, CELL_BREAK, DATA_TABLE, Sizes, measure

MAX_SPAN = 50  # columns
MAX_REPEATED = 100  # characters of a cell that are repeated in the rows below it
FILL_PER_CELL = 60  # characters that merged cells may add to a table, for each cell that it has
LONG_CELL = 400


def flatten_tables(body: HtmlElement) -> None:
    tables = list(body.iter("table"))
    sizes = measure(body) if tables else {}
    layouts = {table for table in tables if _is_layout(table, sizes)}
    for table in reversed(tables):  # the inner ones first
        if table not in layouts:
            _flatten(table)
    for part in list(body.iter("table", "thead", "tbody", "tfoot", "tr", "td", "th", "caption")):
        part.tag = "div"


def _rows(table: HtmlElement) -> list[HtmlElement]:
    return [
        row for part in table if part.tag != "table" for row in (part, *part) if row.tag == "tr"
    ]


def _cells(row: HtmlElement) -> list[HtmlElement]:
    return [cell for cell in row if cell.tag in ("td", "th")]


def _is_layout(table: HtmlElement, sizes: Sizes) -> bool:
    """Whether the table only places the parts of a page."""
    rows = [_cells(row) for row in _rows(table)]
    if table.get("role") == "presentation" or max(map(len, rows), default=0) < 2:
        return True
    cells = [cell for row in rows for cell in row]
    longest = max(sizes[cell].text for cell in cells)
    holds_the_page = longest > max(5 * LONG_CELL, sizes[table].text / 2)
    if holds_the_page or (len(rows) == 1 and table.find(".//pre") is not None):
        return True
    if any(cell.tag == "th" for cell in cells):
        return False
    return longest > max(LONG_CELL, sizes[table].text / 4) or table.find(".//table") is not None


def _flatten(table: HtmlElement) -> None:
    """A cell is followed by a blank for each further column, and repeated in each further row."""
    rows = _rows(table)
    lines = lxml.html.Element(DATA_TABLE)
    # Spans are followed only while this lasts, or a small page could give an enormous one.
    allowance = FILL_PER_CELL * (sum(map(len, rows)) + MAX_SPAN)
    above: dict[int, tuple[int, str]] = {}  # by column: the last row that a cell covers, its text
    for number, row in enumerate(rows):
        _make_one_line(row)
        column, cell = 0, None
        for cell in _cells(row):
            lead = []
            while allowance > 0 and above.get(column, (-1, ""))[0] >= number:
                lead.append(above[column][1])
                allowance -= len(lead[-1]) + 3
                column += 1
            width = _span(cell, "colspan", MAX_SPAN) if allowance > 0 else 1
            height = _span(cell, "rowspan", len(rows))
            if height > 1:
                texts = [_repeated(cell), *[""] * (width - 1)]
                above.update({column + n: (number + height - 1, t) for n, t in enumerate(texts)})
            column += width
            allowance -= 3 * (width - 1)
            cell.text = "".join(f"{text} | " for text in lead) + (cell.text or "")
            cell.tag, cell.tail = "span", " | " * width
        rest = []
        while allowance > 0 and above.get(column, (-1, ""))[0] >= number:
            rest.append(above[column][1])
            allowance -= len(rest[-1]) + 3
            column += 1
        if cell is not None:
            cell.tail = cell.tail + " | ".join(rest) if any(rest) else None
        row.tag, row.tail = "span", None
        is_blank = (
            not row.text_content().strip(f" |\n\t{CELL_BREAK}") and row.find(".//img") is None
        )
        if is_blank:
            row.clear()
        else:
            lines.extend([row, lxml.html.Element("br")])
    table.tag = "div"
    table.append(lines)


def _span(cell: HtmlElement, name: str, most: int) -> int:
    digits = re.match(r"\s*([0-9]{1,6})", cell.get(name, ""))
    count = int(digits[1]) if digits else 1
    return most if count == 0 and name == "rowspan" else max(1, min(count, most))


def _repeated(cell: HtmlElement) -> str:
    text = " ".join(cell.text_content().split())
    return text if len(text) <= MAX_REPEATED else text[:MAX_REPEATED].rsplit(" ", 1)[0] + "…"


def _make_one_line(row: HtmlElement) -> None:
    for cell in _cells(row):
        parting = " " if cell.tag == "th" else CELL_BREAK
        for block in list(cell.iterdescendants("br", DATA_TABLE, *BLOCKS)):
            block.tag = "span"
            block.text, block.tail = parting + (block.text or ""), parting + (block.tail or "")
