"""Responses as short vectors, whose means differ by the MMD between the responses' laws."""

import numpy as np

from bqcp.inputs.arrays import Floats, row_blocks
from bqcp.metric.spaces import Coordinates, Space

LANDMARKS = 128
FEATURES = 6


def kernel_features(space: Space, points: Coordinates, rng: np.random.Generator) -> Floats:
    """The leading Nyström features of the kernel exp(-d / h), shape (n, at most 6).

    h is the median distance between distinct landmarks. That kernel is positive definite on every
    built-in space. On another it may not be, but only positive eigenvalues are kept, so the inner
    product of the features always is.
    """
    landmarks = points[rng.choice(len(points), min(len(points), LANDMARKS), replace=False)]
    distances = space.between(landmarks, landmarks)
    if not distances.any():
        # Nearly all responses are one point, so mark those that are not.
        return (space.between(points, landmarks[:1]) > 0).astype(np.float64)
    scale = np.median(distances[distances > 0])
    gram = np.exp(-distances / scale)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(gram)
    leading = np.flatnonzero(values > 1e-9 * values[-1])[-FEATURES:]
    projection = vectors[:, leading] / np.sqrt(values[leading])
    return np.concatenate(
        [
            np.exp(-space.between(points[rows], landmarks) / scale) @ projection
            for rows in row_blocks(len(points), len(landmarks))
        ]
    )
