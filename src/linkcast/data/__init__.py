"""Reading and writing users' tables: ids, times, events and node features."""
