"""Placing a graph's nodes, quickly enough for thousands of them."""

from functools import lru_cache

import numpy as np
from scipy import sparse, spatial

_STEPS = 200
_REPELLERS = 400
_NUDGES = 60
#: Beyond this many nodes the map is a cloud, and gets fewer repellers and nudges to match.
_CROWD = 3000


def place(edges: np.ndarray, radii: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Centres for discs within a (width, height) box, nudged apart where they overlap."""
    care = min(1, _CROWD / len(radii))
    points = _springs(len(radii), tuple(edges.ravel().tolist()), round(care * _REPELLERS))
    margin = radii.max() + 1
    points = margin + (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-6) * (
        size - 2 * margin
    )
    for _ in range(round(care * _NUDGES)):
        one, other = spatial.KDTree(points).query_pairs(2 * margin, output_type="ndarray").T
        apart = points[one] - points[other]
        distance = np.hypot(*apart.T) + 1e-6
        overlap = np.maximum(radii[one] + radii[other] + 1 - distance, 0)
        nudge = apart * (0.4 * overlap / distance)[:, None]
        for axis in (0, 1):
            points[:, axis] += np.bincount(
                np.r_[one, other], np.r_[nudge[:, axis], -nudge[:, axis]], len(points)
            )
        points = points.clip(margin, size - margin)
    return points


@lru_cache(maxsize=1)  # a page is built again until its data fit
def _springs(count: int, ends: tuple[int, ...], repellers: int) -> np.ndarray:
    """Springs along edges, repulsion between nodes, and a pull to the centre.

    Each step repels from a sample of the nodes, so the time is linear in their number.
    """
    rng, edges = np.random.default_rng(0), np.array(ends, int).reshape(-1, 2)
    links = sparse.csr_array((np.ones(len(edges), np.float32), edges.T), shape=(count, count))
    links = links + links.T
    degrees = links.sum(axis=1)[:, None]
    stiffness = 40 / max(degrees.mean(), 1)
    points = rng.normal(0, np.sqrt(count) / 2, (count, 2)).astype(np.float32)
    for step in np.geomspace(np.sqrt(count) / 2, 0.03, _STEPS, dtype=np.float32):
        others = points[rng.permutation(count)[:repellers]]
        x, y = (points[:, [axis]] - others[:, axis].copy() for axis in (0, 1))
        push = np.float32(count / len(others)) / (x * x + y * y + np.float32(0.05))
        force = points * push.sum(axis=1, keepdims=True) - push @ others - points
        force += stiffness * (links @ points - degrees * points) / np.sqrt(1 + degrees)
        points += step * force / (np.linalg.norm(force, axis=1, keepdims=True) + 1)
    return points
