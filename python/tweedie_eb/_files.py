"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
from pathlib import Path


def write(path: str | os.PathLike[str], text: str) -> None:
    """Writes beside the file, then renames. A link is followed, and the old file's permissions are kept."""
    content = text.encode()
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device has nothing to lose, and must not be replaced.
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".tweedie-{uuid.uuid4().hex}")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
