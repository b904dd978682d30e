"""A check of the numbers in a line of text, ten times as quick as parsing them.

Each rule looks at a byte and the four after it, so the loop has no branches and runs on many bytes at once.
"""

import numpy as np
from numba import njit

from robustemb._utils.kernels import kernel
from robustemb.embeddings import Ints

LOOKAHEAD = 4

_SPACE, _NEWLINE, _MINUS, _POINT, _E, _ZERO = b" \n-.e0"


@kernel()
def are_plain(block: np.ndarray, spans: Ints, dim: int) -> bool:
    r"""Return whether each span of bytes is `dim` times ` -?\d\d?(\.\d+)?(e-\d\d?)?`, and so holds finite numbers.

    Args:
        block: The bytes of some lines, which go on for `LOOKAHEAD` more after the last span.
        spans: Where the numbers of each line start and end, shaped [lines, 2].
        dim: How many numbers a line must have.
    """
    for start, end in spans:
        line = block[start : end + LOOKAHEAD]
        # Narrow counters keep the vector instructions wide.
        spaces, stray_points, wrong = np.uint16(0), np.uint16(0), np.uint8(0)
        for n in range(len(line) - LOOKAHEAD):
            a, b, c, d, e = line[n], line[n + 1], line[n + 2], line[n + 3], line[n + 4]
            space, signed = a == _SPACE, b == _MINUS
            allowed = (
                space & (_starts_number(b, c, d) | signed & _starts_number(c, d, e))
                | _is_digit(a) & (_is_digit(b) | (b == _POINT) | (b == _E) | _ends_number(b))
                | ((a == _POINT) | (a == _MINUS)) & _is_digit(b)
                | (a == _E) & signed & _is_digit(c) & (_ends_number(d) | _is_digit(d) & _ends_number(e))
            )
            wrong = np.uint8(wrong | np.uint8(~allowed))
            leads_to_point = space & (_has_point(b, c, d) | signed & _has_point(c, d, e))
            stray_points = np.uint16(stray_points + np.uint16(a == _POINT) - np.uint16(leads_to_point))
            spaces = np.uint16(spaces + np.uint16(space))
        if wrong or stray_points or spaces != dim or end - start >= 1 << 16:
            return False
    return True


@njit(inline="always")
def _is_digit(a: int) -> np.bool_:
    return np.uint8(a - _ZERO) < np.uint8(10)


@njit(inline="always")
def _ends_number(a: int) -> bool:
    return (a == _SPACE) | (a == _NEWLINE)


@njit(inline="always")
def _starts_number(a: int, b: int, c: int) -> np.bool_:
    return _is_digit(a) & ~(_is_digit(b) & _is_digit(c))


@njit(inline="always")
def _has_point(a: int, b: int, c: int) -> np.bool_:
    return _is_digit(a) & ((b == _POINT) | _is_digit(b) & (c == _POINT))
