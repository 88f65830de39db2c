"""Splits, refits and scores: how a model does on rows that it has not seen."""
