"""A formula and columns to a design. The only place that imports formulaic."""
