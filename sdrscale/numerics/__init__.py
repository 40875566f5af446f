"""Mergeable statistics, slicing, whitening and bases: plain arrays in and out."""
