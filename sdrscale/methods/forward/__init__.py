"""AutoSDR."""
