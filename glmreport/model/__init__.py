"""A formula and columns to the frozen record of a fit."""
