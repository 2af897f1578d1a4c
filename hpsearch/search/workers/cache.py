"""A cache for what the fits of one search have in common."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

Entry = TypeVar("Entry")


class SharedCache:
    """The most recently used entries, as far as their `nbytes` fit. Threads share it."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()
        self._key_locks: defaultdict[Hashable, Lock] = defaultdict(Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedCache, (self._max_bytes,)  # another process fills its own

    def get(self, key: Hashable, make: Callable[[], Entry]) -> Entry:
        with self._lock:
            key_lock = self._key_locks[key]
        with key_lock:  # a second thread waits for the first one's result
            with self._lock:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    return self._entries[key][0]
            entry = make()
            size = getattr(entry, "nbytes", 0)
            with self._lock:
                self._entries[key] = entry, size
                self._bytes += size
                while self._bytes > self._max_bytes:
                    self._bytes -= self._entries.popitem(last=False)[1][1]
        return entry
