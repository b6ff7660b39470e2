"""Image files, made in memory."""

import io

import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom import uid

from clinvqa.processing.images import read_image


def encoded(pixels, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(file, kind, **options)
    return file.getvalue()


def dicom(pixels, photometric="MONOCHROME2", syntax=None, **tags):
    scan = pydicom.Dataset()
    scan.SOPClassUID = uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(pixels, photometric, pixels.itemsize * 8)
    for name, value in tags.items():
        if name.startswith("PixelPadding"):
            scan.add_new(name, "SS" if value < 0 else "US", value)
        else:
            setattr(scan, name, value)
    if syntax and syntax.is_compressed:
        scan.compress(syntax)
    elif syntax:
        scan.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    scan.save_as(file, enforce_file_format=True)
    return file.getvalue()


def pixels_of(source, frame=None):
    return np.asarray(read_image(source, frame))


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()
