"""Turning any history into one that fits a budget and that every model API accepts."""
