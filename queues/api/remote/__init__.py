"""Workers that claim and finish their jobs over HTTP."""
