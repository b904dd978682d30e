"""A check of the numbers in a line of text, ten times as quick as parsing them.

Each rule looks at a byte and the four after it, so the loop has no branches and runs on many bytes at once.
"""

import numpy as np
from numba import njit

from robustemb._utils.kernels import kernel
from robustemb.embeddings import Ints

_LOOKAHEAD = 4  # A rule reads this many bytes after the one that it checks.
_SPACE, _MINUS, _POINT, _E, _ZERO = b" -.e0"


def are_plain(lines: list[bytes], dim: int) -> bool:
    r"""Return whether each line is `dim` times `-?\d\d?(\.\d+)?(e-\d\d?)?`, with single spaces, and so is finite."""
    block = b" ".join([b"", *lines, bytes(_LOOKAHEAD)])
    return _check_numbers(np.frombuffer(block, np.uint8), np.fromiter(map(len, lines), np.int64) + 1, dim)


@kernel()
def _check_numbers(block: np.ndarray, lengths: Ints, dim: int) -> bool:
    for length in lengths:
        line, block = block[: length + _LOOKAHEAD], block[length:]
        # Narrow counters keep the vector instructions wide.
        spaces = stray_points = np.uint16(0)
        invalid = np.uint8(0)
        for i in range(len(line) - _LOOKAHEAD):
            a, b, c, d, e = line[i], line[i + 1], line[i + 2], line[i + 3], line[i + 4]
            space, signed = a == _SPACE, b == _MINUS
            # Each alternative says what may follow one kind of byte: a space, a digit, a point or minus, and an `e`.
            allowed = (
                space & (_starts_number(b, c, d) | signed & _starts_number(c, d, e))
                | _is_digit(a) & (_is_digit(b) | (b == _POINT) | (b == _E) | (b == _SPACE))
                | ((a == _POINT) | (a == _MINUS)) & _is_digit(b)
                | (a == _E) & signed & _is_digit(c) & ((d == _SPACE) | _is_digit(d) & (e == _SPACE))
            )
            invalid = np.uint8(invalid | np.uint8(~allowed))
            # A point must follow the first digits of a number. Any other, as in `1.2.3`, is left over in this count.
            leads_to_point = space & (_has_point(b, c, d) | signed & _has_point(c, d, e))
            stray_points = np.uint16(stray_points + np.uint16(a == _POINT) - np.uint16(leads_to_point))
            spaces = np.uint16(spaces + np.uint16(space))
        if invalid or stray_points or spaces != dim or length >= 1 << 16:
            return False
    return True


@njit(inline="always")
def _is_digit(a: int) -> np.bool_:
    return np.uint8(a - _ZERO) < np.uint8(10)


@njit(inline="always")
def _starts_number(a: int, b: int, c: int) -> np.bool_:
    """Return whether three bytes start with one or two digits, but not with three."""
    return _is_digit(a) & ~(_is_digit(b) & _is_digit(c))


@njit(inline="always")
def _has_point(a: int, b: int, c: int) -> np.bool_:
    """Return whether three bytes start with one or two digits and a point."""
    return _is_digit(a) & ((b == _POINT) | _is_digit(b) & (c == _POINT))
