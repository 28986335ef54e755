"""One module for each system, which is both its worker's application and its producer.

They run in their own processes, the peers' in their own environment, so they import nothing else
of the benchmark.
"""
