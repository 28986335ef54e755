"""The places in a service's tree. A resource has the place where it was first linked."""

# Place → key → the place under that key. `*` stands for every key that is not reserved.
TREE: dict[str, dict[str, str]] = {
    "bookmarks": {"services": "services"},
    "services": {"*": "service"},
    "service": {
        "jobs": "jobs",
        "queues": "queues",
        "jobs-success": "success",
        "jobs-failure": "failure",
    },
    "jobs": {
        "pending": "pending",
        "success": "success",
        "failure": "failure",
        "typed-failure": "kinds",
        "reports": "reports",
        "*": "job",
    },
    "pending": {"*": "job"},
    "success": {"day-index": "success_days"},
    "success_days": {"*": "success_day"},
    "success_day": {"*": "succeeded"},
    "kinds": {"*": "failure"},
    "failure": {"day-index": "failure_days", "*": "older_kind"},
    "older_kind": {"day-index": "failure_days"},
    "failure_days": {"*": "failure_day"},
    "failure_day": {"*": "job"},
    "reports": {"*": "report"},
    "report": {"day-index": "report_days"},
    "report_days": {"*": "report_day"},
    "queues": {"*": "entry"},
    "entry": {"token": "token", "*": "entry_part"},
    "entry_part": {"*": "entry_part"},
    "token": {"*": "token"},
}

# The places where a write makes a missing resource: its type, and whether its link is versioned.
MADE: dict[str, tuple[str, bool]] = {
    "services": ("services", True),
    "service": ("service", True),
    "queues": ("service.queues", False),
    "jobs": ("service.jobs", False),
    "pending": ("service.jobs", False),
    "success": ("service.jobs", True),
    "success_day": ("service.jobs", True),
    "failure": ("service.jobs", True),
    "failure_day": ("service.jobs", True),
    "reports": ("service.reports", False),
    "report": ("service.report", False),
    "report_day": ("service.jobs", False),
}

# Only an admin writes here.
ENTRY = ("entry", "entry_part", "token")
# These are entries, or lead to them.
GUARDED = ("bookmarks", "services", "service", "queues", *ENTRY)
RESERVED = ("_id", "_rev", "_type", "_meta")


def step(place: str, key: str) -> str:
    """The place under `key`. Outside the tree, that is the empty string."""
    if key in RESERVED and place != "token":
        return ""
    below = TREE.get(place, {})
    return below.get(key) or below.get("*", "")
