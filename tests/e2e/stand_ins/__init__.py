"""Small sources that take the place of the built-in recipes' git repositories.

Each is {path: text}. It asks of the toolchain and of the environment what the real source asks, and
holds the lines that the recipe patches, but computes nothing.
"""

from .apex import APEX_24, APEX_25
from .msamp import MSAMP
from .msccl import MSCCL
from .transformer_engine import TRANSFORMER_ENGINE

__all__ = ["APEX_24", "APEX_25", "MSAMP", "MSCCL", "TRANSFORMER_ENGINE"]
