"""Layers that models share."""

import os

# Gradients of embedding tables are large and made anew at every step. In huge pages, the
# kernel hands that memory over several times faster. PyTorch reads this at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
