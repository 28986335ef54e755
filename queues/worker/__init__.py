"""Running jobs.

A supervisor starts runner processes, keeps their leases and kills what will not stop. A runner
claims jobs and runs them on its threads and its event loop, or in a solo process of their own.
"""
