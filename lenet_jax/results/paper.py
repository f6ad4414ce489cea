"""Ranked tables as Markdown and as LaTeX, in which every name stays text."""

import re
import unicodedata
from urllib.parse import quote

from lenet_jax.results.columns import Cell, Column, shown
from lenet_jax.results.comparing.table import Table

# An underscore between two letters is plain text already, and keys are full of those.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_LATEX_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*-',"},  # Apart, they form no ligature and no option of `\\`.
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}', "±": r"$\pm$"},
    **{character: character for character in "ßæÆœŒøØłŁ"},
}
# The accents that every LaTeX font has, by their combining characters.
_LATEX_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def markdown_table(table: Table, legend: str) -> str:
    """A heading, the table with links to its folders, and what a reader needs to know about it."""
    columns = table.columns()

    def text(column: Column, cell: Cell) -> str:
        if cell.folders:
            names = [path.as_posix() if len(cell.folders) == 1 else path.name for path in cell.folders]
            links = zip(map(markdown_text, names), cell.folders, strict=True)
            return " ".join(f"[{name}]({quote(path.as_posix(), errors='replace')})" for name, path in links)
        return markdown_text(cell.text) if column.kind == "setting" else cell.text.strip()

    header = [markdown_text(column.title) if column.kind == "setting" else column.title for column in columns]
    rules = ["---:" if column.side == ">" else "---" for column in columns]
    body = zip(*([text(column, cell) for cell in column.cells] for column in columns), strict=True)
    rows = [f"| {' | '.join(row)} |" for row in (header, rules, *body)]
    remarks = [f"- {markdown_text(line)}" for line in _remarks(table)]
    return "\n".join([f"### {markdown_text(table.title)}", "", *rows, "", *remarks, "", legend, ""])


def latex_table(table: Table, legend: str) -> str:
    """A `table` that needs no package. Each row's folders follow it as a comment."""
    columns = [column for column in table.columns() if column.kind != "folders" and column.title != "Time"]

    def line(cells: list[str]) -> str:
        return "  " + " & ".join(cells) + r" \\"

    def text(column: Column, cell: Cell) -> str:
        if column.kind in ("setting", "score"):
            return latex_text(cell.text.strip())
        return cell.text.replace("-", "$-$").replace(" (provisional)", r"$^\dagger$")

    rows = [
        line([text(column, column.cells[row]) for column in columns]) + f"  % {shown(' '.join(map(str, each.folders)))}"
        for row, each in enumerate(table.variants)
    ]
    remarks = [latex_text(each) + r"\par" for each in (legend.replace("`", ""), *_remarks(table))]
    if any(each.provisional for each in table.variants):
        remarks.insert(0, r"$^\dagger$Provisional: it rests on one seed.\par")
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.2}",
            rf"\caption{{{latex_text(table.title)}}}",
            r"\smallskip",
            # A table that is wider than the text reaches into both margins alike.
            r"\makebox[\linewidth]{%",
            rf"\begin{{tabular}}{{{''.join('r' if column.side == '>' else 'l' for column in columns)}}}",
            r"  \hline",
            line([latex_text(column.title) for column in columns]),
            r"  \hline",
            *rows,
            r"  \hline",
            r"\end{tabular}}",
            r"\par\smallskip\raggedright",
            *remarks,
            r"\end{table}",
            "",
        ]
    )


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", shown(text))


def latex_text(text: str) -> str:
    """Text that pdflatex sets as it reads. What its fonts lack is spelled like [U+732B]."""
    composed = unicodedata.normalize("NFC", shown(text))
    # Punctuation needs its braces only where it could join its neighbour.
    return re.sub(r"(?<=\w)\{([-',])\}(?=[\w ])", r"\1", "".join(map(_latex_character, composed)))


def _latex_character(character: str) -> str:
    if character in _LATEX_SYMBOLS or character.isascii():
        return _LATEX_SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[accent]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"


def _remarks(table: Table) -> list[str]:
    """What a reader of the paper needs. Advice on what to try next is for the author alone."""
    caveats = [note.text.replace("`", "") for note in table.notes if not note.advice]
    return [*(f"{heading}: {text}" for heading, text in table.background().items()), *caveats]
