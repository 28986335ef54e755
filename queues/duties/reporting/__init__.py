"""Notifications and reports at work: `collecting` the jobs that end, `dispatching` what is due,
and `delivering` it through one of the `senders`."""
