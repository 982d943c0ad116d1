"""ASDGT: a transformer over nodes that a bandit samples, super-nodes and global nodes."""
