"""Results for people to look at: the report page, and tables with charts in a notebook."""
