"""Django signals that a worker sends around each attempt. The sender is the task.

docs/tasks.md describes their arguments. They need no Django settings.
"""

from django.dispatch import Signal

job_started = Signal(use_caching=True)
job_finished = Signal(use_caching=True)
