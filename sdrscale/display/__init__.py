"""Summaries and plots of a result."""
