"""Testing code that enqueues or runs jobs. docs/testing.md describes it."""

from queues.testing.sandbox import Jobs, JobsMixin

__all__ = ["Jobs", "JobsMixin"]
