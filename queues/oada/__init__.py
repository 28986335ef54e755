"""OADA job queues."""
