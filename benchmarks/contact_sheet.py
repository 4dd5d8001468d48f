"""Decode every format sample into one contact sheet: python -m benchmarks.contact_sheet"""

import math

from PIL import Image, ImageDraw, ImageOps

from benchmarks.datasets import OUTPUT_DIRECTORY, unpack_dataset
from llr_labeler.dataset import ImageReader, UnreadableImageError, scan_directory

COLUMN_COUNT = 20
CELL_WIDTH = 96
CELL_HEIGHT = CELL_WIDTH + 14  # with the caption
THUMBNAIL_SIDE = CELL_WIDTH - 4


def main() -> None:
    reader = ImageReader(scan_directory(unpack_dataset("formats")))
    paths = reader.listing.paths
    size = (COLUMN_COUNT * CELL_WIDTH, math.ceil(len(paths) / COLUMN_COUNT) * CELL_HEIGHT)
    contact_sheet = Image.new("RGB", size, "lightsteelblue")
    decoded_count = 0
    for row, path in enumerate(paths):
        left, top = row % COLUMN_COUNT * CELL_WIDTH, row // COLUMN_COUNT * CELL_HEIGHT
        caption = path.split("/")[-1][:17]
        ImageDraw.Draw(contact_sheet).text((left, top + THUMBNAIL_SIDE), caption, "black")
        try:
            image = reader.read_image(row, CELL_WIDTH)
        except UnreadableImageError as error:
            print(f"{path}: {error}")
        else:
            thumbnail = ImageOps.contain(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            contact_sheet.paste(thumbnail, (left, top))
            decoded_count += 1
    contact_sheet.save(output_file := OUTPUT_DIRECTORY / "contact_sheet.png")
    print(f"Decoded {decoded_count} of {len(paths)} files. See {output_file}.")


if __name__ == "__main__":
    main()
