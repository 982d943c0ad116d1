"""The HTTP service: it parses and encodes, and leaves the work to `linkcast.api`."""
