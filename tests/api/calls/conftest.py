from tests.lapack_blocks import blocks, on_lapack

__all__ = ["blocks", "on_lapack"]
