"""How a matrix's upper triangle follows from its lower one."""

import enum

from hybrid.operands import HostArray


class Symmetry(enum.Enum):
    GENERAL = "general"
    SYMMETRIC = "symmetric"
    SKEW = "skew-symmetric"
    HERMITIAN = "hermitian"

    def mirrored(self, values: HostArray) -> HostArray:
        """The values that stand across the diagonal from these."""
        if self is Symmetry.SKEW:
            return -values
        return values.conj() if self is Symmetry.HERMITIAN else values
