"""The text in a column's cells to numbers, dates, truth values or labels."""
