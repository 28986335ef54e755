"""SQL holds API tokens and who did what. The jobs themselves are in Redis."""

from django.db import models
from django.utils import timezone


class Action(models.Model):
    """An entry in the audit trail. For a bulk action, it is also the state of the work."""

    class Status(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        STOPPED = "stopped"
        FAILED = "failed"

    # Made by the caller, so that a request which comes twice acts once.
    id = models.CharField(primary_key=True, max_length=32)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=200)
    surface = models.CharField(max_length=20)
    verb = models.CharField(max_length=40)
    # A search, job ids, or the name of a queue or a worker.
    target = models.TextField(blank=True)
    detail = models.JSONField(default=dict, blank=True)

    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING, db_index=True)
    total = models.PositiveBigIntegerField(null=True, blank=True)
    changed = models.PositiveBigIntegerField(default=0)
    skipped = models.PositiveBigIntegerField(default=0)
    problem = models.TextField(blank=True)

    # Only bulk actions have these: what to do, how far it is, and until when someone is at it.
    work = models.TextField(blank=True)
    cursor = models.TextField(blank=True)
    leased_until = models.DateTimeField(null=True, blank=True, db_index=True)

    class Meta:
        ordering = ["-at"]
        default_permissions = ()
        permissions = [
            ("view", "Can see queues, jobs, workers and the audit trail"),
            ("view_payloads", "Can see arguments, results, logs and tracebacks"),
            ("enqueue", "Can enqueue jobs"),
            ("retry", "Can retry, reschedule and run jobs now"),
            ("delete", "Can cancel, delete, restore and purge jobs"),
            ("manage_queues", "Can pause queues, set limits and stop workers"),
            ("work", "Can take jobs and report how they ended"),
            ("administer", "Can manage credentials and see unmasked backups"),
        ]

    def __str__(self) -> str:
        return f"{self.actor}: {self.verb} {self.target[:80]}"


class ApiToken(models.Model):
    """The token itself is shown once and never stored."""

    # The token's first characters, by which people tell tokens of one name apart.
    id = models.CharField(primary_key=True, max_length=8)
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField()
    queues = models.JSONField(default=list, blank=True)  # none means all
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.CharField(max_length=200)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-created_at"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Console(Action):
    """Has no table. It gives the console a line on the index of Django's admin."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name_plural = "console"
