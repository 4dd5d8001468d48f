"""The images of the version 1 fixtures, which record their content hashes and mtimes.

Neither depends on the version of an encoder or of a random number generator.
"""

import hashlib
import os

import numpy as np

IMAGE_SIDE = 12
CLASS_NAMES = ("fox", "owl", "badger")
BASE_MTIME = 1_700_000_000
# Images below this index share one size and one mtime, like files copied from a card.
EQUAL_MTIME_COUNT = 12
FIXTURE_PATHS = {
    "annotations": [f"{index:03}.pgm" for index in range(90)],
    "audits": [f"{index:03}.pgm" for index in range(300)],
    "subdirectories": [f"{CLASS_NAMES[index % 3]}/{index:03}.pgm" for index in range(24)],
}


def get_image_index(path):
    return int(path[-7:-4])


def get_true_class(path):
    return CLASS_NAMES[get_image_index(path) % 3]


def create_pixels(key):
    digest = hashlib.shake_128(key.encode()).digest(IMAGE_SIDE**2)
    return np.frombuffer(digest, np.uint8)


def encode_image(index, comment=""):
    """Return a binary PGM file: the pattern of the class plus noise of the image."""
    pixels = create_pixels(CLASS_NAMES[index % 3]) // 2 + create_pixels(str(index)) // 3
    return f"P5\n{comment}{IMAGE_SIDE} {IMAGE_SIDE}\n255\n".encode() + pixels.tobytes()


def write_images(directory, paths):
    for path in paths:
        file, index = directory / path, get_image_index(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(encode_image(index))
        os.utime(file, (BASE_MTIME + 10 * max(index - EQUAL_MTIME_COUNT + 1, 0),) * 2)
