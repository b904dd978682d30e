"""A check of the numbers in a line of text, ten times as quick as parsing them.

Each rule looks at a byte and the four after it, so the loop has no branches and runs on many bytes at once.
"""

import numpy as np
from numba import njit

from robustemb._utils.kernels import kernel
from robustemb.embeddings import Ints

_LOOKAHEAD = 4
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
        spaces, stray_points, wrong = np.uint16(0), np.uint16(0), np.uint8(0)
        for n in range(len(line) - _LOOKAHEAD):
            a, b, c, d, e = line[n], line[n + 1], line[n + 2], line[n + 3], line[n + 4]
            space, signed = a == _SPACE, b == _MINUS
            allowed = (
                space & (_starts_number(b, c, d) | signed & _starts_number(c, d, e))
                | _is_digit(a) & (_is_digit(b) | (b == _POINT) | (b == _E) | (b == _SPACE))
                | ((a == _POINT) | (a == _MINUS)) & _is_digit(b)
                | (a == _E) & signed & _is_digit(c) & ((d == _SPACE) | _is_digit(d) & (e == _SPACE))
            )
            wrong = np.uint8(wrong | np.uint8(~allowed))
            leads_to_point = space & (_has_point(b, c, d) | signed & _has_point(c, d, e))
            stray_points = np.uint16(stray_points + np.uint16(a == _POINT) - np.uint16(leads_to_point))
            spaces = np.uint16(spaces + np.uint16(space))
        if wrong or stray_points or spaces != dim or length >= 1 << 16:
            return False
    return True


@njit(inline="always")
def _is_digit(a: int) -> np.bool_:
    return np.uint8(a - _ZERO) < np.uint8(10)


@njit(inline="always")
def _starts_number(a: int, b: int, c: int) -> np.bool_:
    return _is_digit(a) & ~(_is_digit(b) & _is_digit(c))


@njit(inline="always")
def _has_point(a: int, b: int, c: int) -> np.bool_:
    return _is_digit(a) & ((b == _POINT) | _is_digit(b) & (c == _POINT))
