"""Background runs: the queue, its scheduling policy, its journal and its workers."""
