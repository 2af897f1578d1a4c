"""Starting TensorFlow quietly, and without taking a whole GPU."""

import gc
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import current_process
from tempfile import TemporaryFile

_STDERR = 2
# TensorFlow's libraries print these before they read any logging setting.
_GREETING = re.compile(rb"WARNING: All log messages before absl|I0000 ")


def start_tensorflow() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # failures still raise
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with _greetings_dropped():
        import keras  # noqa: F401
    logging.getLogger("tensorflow").addFilter(_is_not_about_retracing)
    if current_process().name != "MainProcess":
        # A full collection walks all of TensorFlow's objects, which takes as long as a few fits,
        # and joblib's workers may run one every second. The user's own process is left alone.
        gc.freeze()


def _is_not_about_retracing(record: logging.LogRecord) -> bool:
    """Each candidate is a new model, so tracing again is no mistake."""
    return "triggered tf.function retracing" not in record.getMessage()


@contextmanager
def _greetings_dropped() -> Iterator[None]:
    sys.stderr.flush()
    with TemporaryFile() as caught, os.fdopen(os.dup(_STDERR), "wb") as terminal:
        os.dup2(caught.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), _STDERR)
            caught.seek(0)
            terminal.writelines(line for line in caught if not _GREETING.match(line))


start_tensorflow()
