"""States that depend on whom a node meets. Any model that classifies can blend this into its own chances."""
