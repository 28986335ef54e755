"""What has to happen besides running jobs: retention, ticks, and what follows a job's end.

Every worker and every web process does all of it. Each duty is safe for any number of processes
at once, so there is no leader and nothing else to run.
"""
