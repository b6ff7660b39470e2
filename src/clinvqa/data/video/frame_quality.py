"""Telling frames that show the scene from those that are blurred or occluded."""

import numpy as np
from PIL import Image

MIN_SHARPNESS = 50.0
MIN_VISIBLE = 0.15
MEASURED_AT = (256, 256)  # so that the limits hold at any resolution, and sensor noise does not pass for detail
MIN_CONTRAST = 10


def frame_fault(frame: Image.Image, min_sharpness: float = MIN_SHARPNESS, min_visible: float = MIN_VISIBLE) -> str:
    """Why to drop a frame ("occluded" or "blurred"), or "" to keep it."""
    small = frame.convert("L")
    small.thumbnail(MEASURED_AT)
    grey = np.asarray(small, dtype=np.float32)
    # A covered lens gives black, glare or one flat colour.
    visible = ((grey > 20) & (grey < 240)).mean() if grey.std() >= MIN_CONTRAST else 0
    if visible < min_visible:
        return "occluded"
    laplacian = grey[1:-1, :-2] + grey[1:-1, 2:] + grey[:-2, 1:-1] + grey[2:, 1:-1] - 4 * grey[1:-1, 1:-1]
    return "blurred" if laplacian.var() < min_sharpness else ""
