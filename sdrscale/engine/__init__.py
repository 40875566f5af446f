"""Rows in blocks, and how work on them is run."""

from sdrscale.engine.block import Block
from sdrscale.engine.blocks import Blocks, merge
from sdrscale.engine.job import running

__all__ = ["Block", "Blocks", "merge", "running"]
