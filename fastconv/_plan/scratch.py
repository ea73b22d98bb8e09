"""Shares out a thread's workspace."""

from .._kernels.job import STATE_WORDS
from .._machine.cpu import LINE_BYTES


class Scratch:
    def __init__(self, itemsize: int) -> None:
        self.itemsize, self.line = itemsize, LINE_BYTES // itemsize
        self.size = 0
        self.integer_words = STATE_WORDS

    def plane_pitch(self, size: int) -> int:
        """Room for `size` floats: an odd number of lines, so that neighbours use different cache sets."""
        return (-(-size // self.line) | 1) * self.line

    def pitch(self, size: int) -> int:
        """With a line more: kernels work in whole vectors, and so may run past the end of a buffer."""
        return self.plane_pitch(size + self.line)

    def take(self, size: int) -> int:
        start, self.size = self.size, self.size + self.pitch(size)
        return start

    def take_integers(self, words: int) -> int:
        start, self.integer_words = self.integer_words, self.integer_words + -(-words // 8) * 8
        return start
