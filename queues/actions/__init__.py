"""What operators do. Each function checks the permission, writes the audit record and acts.

The console, REST and the command line all call these, and only parse and render themselves.
"""
