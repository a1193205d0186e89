"""A short code for each film: the layout of its edges, in the directions that a crop changes least."""

import numpy as np
from PIL import Image

from lunglens.datasets.likeness.thumbnails import SIDE, Floats, Indices, Thumbnails, blur, spread

LENGTH = 30
_FREQUENCIES = 9
FEATURES = 5 * _FREQUENCIES**2

_MAX_CROP = 0.125
_BATCH = 64
# The taper hides the edges of the picture, which a crop removes.
_TAPER = np.sin(np.pi * spread(SIDE))
_WAVES = (np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * spread(SIDE)) * _TAPER).astype(np.float32)
_WEIGHTS = np.outer(_TAPER, _TAPER) / _TAPER.sum() ** 2
# Mirroring negates the odd horizontal waves, and the two channels that hold one horizontal slope.
_MIRROR = (
    np.broadcast_to(
        np.array([1, -1, 1, 1, -1])[:, None, None] * (-1) ** np.arange(_FREQUENCIES), (5, _FREQUENCIES, _FREQUENCIES)
    )
    .ravel()
    .astype(np.float32)
)


def learn_projection(thumbnails: Thumbnails, films: Indices) -> Floats:
    """Linear discriminant analysis in which each of `films` is a class, made of itself and cropped copies.

    The result has a row for each of the `FEATURES`, then one of offsets. Learning it from the films themselves
    suits it to any population, and needs no stored weights.
    """
    random = np.random.default_rng(0)
    originals = thumbnails[np.resize(random.permutation(films), np.clip(8 * len(films), 500, 4000))]
    whole = _features(originals)
    cropped = _features(np.array([_distort(thumbnail, random) for thumbnail in originals]))
    both = np.concatenate([whole, cropped]).astype(np.float64)
    change = (cropped - whole).astype(np.float64)
    within = change.T @ change / len(change)
    within += np.eye(FEATURES) * (1e-3 * np.trace(within) / FEATURES + 1e-6)
    whiten = np.linalg.inv(np.linalg.cholesky(within)).T
    ratios, directions = np.linalg.eigh(whiten.T @ np.cov(both.T) @ whiten)
    # Damped, or the few steadiest directions would decide alone.
    projection = whiten @ directions[:, -LENGTH:] / np.maximum(ratios[-LENGTH:], 1) ** 0.3
    return np.vstack([projection, -both.mean(0) @ projection]).astype(np.float32)


def encode(thumbnails: Thumbnails, projection: Floats) -> Floats:
    """Unit codes, shaped (2, films, `LENGTH`): each film as it is, then mirrored."""
    codes = np.empty((2, len(thumbnails), LENGTH), np.float32)
    for start in range(0, len(thumbnails), 4096):
        features = _features(thumbnails[start : start + 4096])
        codes[:, start : start + 4096] = np.stack([features, features * _MIRROR]) @ projection[:-1] + projection[-1]
    return unit(codes)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9), np.float32)


def _features(thumbnails: Thumbnails) -> Floats:
    batches = []
    for start in range(0, len(thumbnails), _BATCH):
        grey = thumbnails[start : start + _BATCH].astype(np.float32)
        grey -= (grey * _WEIGHTS).sum((1, 2), keepdims=True)
        grey /= np.sqrt((grey**2 * _WEIGHTS).sum((1, 2), keepdims=True) + 1e-3)
        slopes = np.array(np.gradient(blur(grey, 0.8), axis=(1, 2)))
        down, across = slopes / (np.sqrt((slopes**2).sum(0)) + 0.02)
        channels = np.stack([grey, across, down, across**2 - down**2, across * down], 1)
        batches.append((_WAVES @ channels @ _WAVES.T).reshape(len(grey), FEATURES) / SIDE)
    return np.concatenate(batches)


def _distort(thumbnail: Thumbnails, random: np.random.Generator) -> Thumbnails:
    left, top, right, bottom = random.uniform(0, _MAX_CROP * SIDE, 4) * (random.random(4) < 0.7)
    box = (left, top, SIDE - right, SIDE - bottom)
    cropped = np.asarray(Image.fromarray(thumbnail).resize((SIDE, SIDE), Image.Resampling.BICUBIC, box))
    return np.asarray(255 * (cropped / 255) ** random.uniform(0.8, 1.25), np.uint8)
