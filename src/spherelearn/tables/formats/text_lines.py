"""One line of a text table: its separator and its cells."""

import csv
import re
from collections.abc import Iterator
from typing import TextIO

from spherelearn.tables.formats.quoting import Splitter
from spherelearn.tables.limits import (
    MAX_LINE_CHARACTERS,
    check_limit,
)

# In order of preference: a comma beside a semicolon is a decimal mark.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
SPACES = " "
COMMENT = re.compile(r"\s*(?:#+|%+|//)\s*")
_QUOTED_OR_BRACKETED = re.compile(r'(?<![^\s,;|])"[^"]*"|\([^()]*\)|\[[^\[\]]*\]')
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+(?:\s[(\[][^()\[\]]*[)\]])?)')
_SNIFFED_CHARACTERS = 2_000


def sniff(line: str) -> str:
    """The separator of a line, or `SPACES`."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    # The sniffer takes the marks of minutes and seconds for quotes.
    bare = re.sub("['\"]", "", _QUOTED_OR_BRACKETED.sub("", line[:_SNIFFED_CHARACTERS]))
    try:
        return sniffer.sniff(bare.strip(" \r\n"), "".join(SEPARATORS)).delimiter
    except csv.Error:
        return SPACES


def split_line(line: str, separator: str, width: int | None = None) -> list[str]:
    """One line's cells. Aligned cells may hold single spaces, if that gives `width` of them."""
    if separator == "\t":
        return Splitter(separator).plain_cells(line)
    if separator != SPACES:
        rows = csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True)
        return next(rows, [])
    words = [in_quotes or bare for in_quotes, bare in _WORD.findall(line)]
    if width is None or len(words) == width:
        return words
    phrases = re.split(r"\s{2,}", line.strip())
    return phrases if len(phrases) == width else words


def without_marker(line: str, separator: str) -> str:
    """A header may be written as a comment; but a column may also be called #."""
    marker = COMMENT.match(line)
    is_name = separator != SPACES and line.lstrip("#% ").startswith(separator)
    return line[marker.end() :] if marker and not is_name else line


def limited_lines(text: TextIO) -> Iterator[str]:
    """The lines of a file, refusing any that is longer than the limit."""
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            check_limit(len(line), MAX_LINE_CHARACTERS, "A line has {} characters or more")
        yield line
