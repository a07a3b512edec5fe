"""Split search: sum rows, order them, and score thresholds. Both schedules of growth use it."""
