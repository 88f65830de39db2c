"""Files and frames to clean columns."""
