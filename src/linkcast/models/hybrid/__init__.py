"""The default model: retrieve candidates, then rank them over temporal statistics."""
