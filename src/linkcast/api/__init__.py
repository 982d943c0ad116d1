"""The Python interface: ids and dates in, tables out."""
