"""Each format of file to a table of cells, without what surrounds the data."""
