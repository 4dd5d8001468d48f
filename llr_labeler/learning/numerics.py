"""Numerical helpers shared by the solvers and classifiers."""

from collections.abc import Iterator

import numpy as np

from llr_labeler.arrays import Floats, Ints, Mask

# Array elements per chunk: few enough to fit in the CPU cache and to finish quickly.
CHUNK_ELEMENTS = 1 << 20
KERNEL_SHARPNESS = 2.0


def iterate_chunks(row_count: int, row_width: int) -> Iterator[slice]:
    """Yield slices of `row_count` rows, each of about CHUNK_ELEMENTS / `row_width` rows."""
    step = max(16, CHUNK_ELEMENTS // max(row_width, 1))
    for start in range(0, row_count, step):
        yield slice(start, min(start + step, row_count))


def read_float64_rows(features: Floats, rows: Ints) -> Floats:
    return np.asarray(features[rows], np.float64)


def compute_squared_norms(points: Floats) -> Floats:
    return np.einsum("ij,ij->i", points, points)


def find_first_maximum(values: Floats, allowed_mask: Mask) -> int:
    """Return the allowed index of the largest value. Ties within rounding go to the first."""
    maximum = values[allowed_mask].max()
    return int(np.argmax(allowed_mask & (values >= maximum - 1e-9 * abs(maximum))))


def compute_gaussian_kernel(a: Floats, b: Floats) -> Floats:
    """Return exp(-KERNEL_SHARPNESS |a - b|^2 / 2), (len(a), len(b)), for unit-length points."""
    exponents = (KERNEL_SHARPNESS * a) @ b.T
    exponents -= KERNEL_SHARPNESS
    return np.exp(exponents, out=exponents)


def invert_positive_definite(matrix: Floats) -> Floats:
    """Return the float64 inverse, by recursive block inversion.

    This is twice as fast as NumPy's inverse and, unlike SciPy's, releases the GIL.
    """
    matrix = matrix.astype(np.float64, copy=False)
    half_size = len(matrix) // 2
    if half_size < 64:
        return _symmetrise_matrix(np.linalg.inv(matrix))
    off_diagonal = matrix[:half_size, half_size:]
    leading_inverse = invert_positive_definite(matrix[:half_size, :half_size])
    solution = leading_inverse @ off_diagonal
    lower_right = invert_positive_definite(
        matrix[half_size:, half_size:] - off_diagonal.T @ solution
    )
    upper_right = -solution @ lower_right
    upper_left = _symmetrise_matrix(leading_inverse - upper_right @ solution.T)
    return np.block([[upper_left, upper_right], [upper_right.T, lower_right]])


def _symmetrise_matrix(matrix: Floats) -> Floats:
    """Remove rounding asymmetry, which each level of the recursion would amplify."""
    return (matrix + matrix.T) / 2
