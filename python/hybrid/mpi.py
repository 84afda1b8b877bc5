"""The sparse product on several GPUs and machines. It needs mpi4py: the ``mpi`` extra."""

from hybrid.spmv.distributed.distributed_operator import DistributedOperator

__all__ = ["DistributedOperator"]
