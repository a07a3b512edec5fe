"""Time some work, with JAX's compilation counted apart."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import jax


@dataclass
class Stopwatch:
    """Wall-clock seconds, summed over every `running` block."""

    working: float = 0.0
    #: Tracing, lowering, and compiling or loading from the cache.
    compiling: float = 0.0

    def timing[T](self, items: Iterator[T]) -> Iterator[T]:
        """The same items, none of which is None. The time to produce each one is counted."""
        while True:
            with self.running():
                item = next(items, None)
            if item is None:
                return
            yield item

    @contextmanager
    def running(self) -> Iterator[None]:
        spans: list[tuple[float, float]] = []

        def listen(event: str, start_time: float, end_time: float, **_: object) -> None:
            if "/compile/" in event:
                spans.append((start_time, end_time))

        jax.monitoring.register_event_time_span_listener(listen)
        start = time.time()
        try:
            yield
        finally:
            jax.monitoring.unregister_event_time_span_listener(listen)
        total, compiling, reached = time.time() - start, 0.0, start
        # Spans nest, and overlap between threads, so their union counts.
        for first, last in sorted(spans):
            compiling += max(last - max(first, reached), 0)
            reached = max(reached, last)
        self.working += total - compiling
        self.compiling += compiling
