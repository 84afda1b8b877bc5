"""A text file as numbered lines for its header, and as large blocks of whole lines for its body."""

import codecs
from collections.abc import Iterator

from hybrid.errors import InputError
from hybrid.spmv.files.source import Source

BLOCK_BYTES = 2**22
LONGEST_LINE = 2**24


class Text:
    """Every line ends in one newline, whatever the file has. Comments may be in any encoding."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.line = 0
        """The number of the last line that was taken."""
        self.lacks_last_newline = False
        self._blocks = self._read_blocks()
        self._block = b""
        self._taken = 0

    def start(self) -> bytes:
        """Enough of the coming text to tell its format."""
        return bytes(self.block()[: 2**16])

    def next_line(self) -> bytes | None:
        """Take the next line that is not blank, and strip it."""
        while self.block():
            line = self.coming_line()
            self.advance(len(line) + 1, 1)
            if line.strip():
                return line.strip()
        return None

    def block(self) -> memoryview:
        """The coming lines, until `advance` takes them. Empty at the end of the file."""
        if self._taken == len(self._block):
            self._block, self._taken = next(self._blocks, b""), 0
        return memoryview(self._block)[self._taken :]

    def coming_line(self) -> bytes:
        return self._block[self._taken : self._block.index(b"\n", self._taken)]

    def last_line(self) -> bytes:
        """The line that `advance` has just taken."""
        return self._block[self._block.rfind(b"\n", 0, self._taken - 1) + 1 : self._taken - 1]

    def advance(self, size: int, lines: int) -> None:
        self._taken += size
        self.line += lines

    def error(self, cause: str) -> InputError:
        """An error in the last line that was taken."""
        return self.source.error(cause, self.line)

    def _read_blocks(self) -> Iterator[bytes]:
        pieces: list[bytes] = []
        size = 0
        for piece in self._read_pieces(pieces):
            size += len(piece)
            # A carriage return at the very end may be half of a CRLF.
            end = size >= BLOCK_BYTES and (piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1)
            if end:
                yield _with_newlines(b"".join([*pieces, memoryview(piece)[:end]]))
                pieces[:], size = [piece[end:]], len(piece) - end
            elif size > BLOCK_BYTES + LONGEST_LINE:
                line = self._line_after(pieces)
                raise self.source.error("the line is over 16 MB long, so this is no matrix file.", line)
            else:
                pieces.append(piece)
        if rest := _with_newlines(b"".join(pieces)):
            self.lacks_last_newline = not rest.endswith(b"\n")
            yield rest + b"\n" * self.lacks_last_newline

    def _read_pieces(self, pending: list[bytes]) -> Iterator[bytes]:
        start = self.source.start()
        pieces = iter(lambda: self.source.stream.read1(BLOCK_BYTES), b"")
        if start.startswith(codecs.BOM_UTF8):
            self.source.stream.read(len(codecs.BOM_UTF8))
        elif start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            pieces = codecs.iterencode(codecs.iterdecode(pieces, "utf-16"), "utf-8")
        try:
            yield from pieces
        except Exception as error:
            raise self.source.damaged(error, self._line_after(pending)) from error

    def _line_after(self, pending: list[bytes]) -> int:
        return self.line + sum(piece.count(b"\n") for piece in pending) + 1


def _with_newlines(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
