"""Is the GPU port of a Fortran routine right, and how much faster is it?"""

from hybrid.errors import HybridError, NoGpuError

__all__ = ["HybridError", "NoGpuError"]
