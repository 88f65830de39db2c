"""Outcomes and scores to ROC curves, cutoffs, grades and calibration."""
