"""Number formats, and tables for the terminal, the notebook and the report."""
