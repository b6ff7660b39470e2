"""Tells a fault of the disk from any other, however a library reports it."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FULL = (errno.ENOSPC, errno.EDQUOT)
FAULTS = (*FULL, errno.EFBIG, errno.EIO, errno.EROFS, errno.EACCES)


def disk_fault(error: BaseException | None) -> OSError | None:
    """The disk's own error behind this one, if there is any."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in FAULTS:
            return error
        found = re.search(r"\(os error (\d+)\)", str(error))  # from safetensors and tokenizers
        if found and int(found[1]) in FAULTS:
            return OSError(int(found[1]), os.strerror(int(found[1])))
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Raises a failed write as an OSError that names this folder."""
    try:
        yield
    except Exception as error:
        if fault := disk_fault(error):
            raise OSError(fault.errno, fault.strerror, str(folder)) from error
        if "inline_container" in str(error):  # torch.save, which keeps the cause to itself
            code = errno.ENOSPC if shutil.disk_usage(folder).free < 2**20 else errno.EIO
            raise OSError(code, os.strerror(code), str(folder)) from error
        raise
