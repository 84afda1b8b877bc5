"""Bring each rank the elements of x that its rows need, and no others."""

from typing import Any

import numpy as np

from hybrid.device import Device
from hybrid.operands import Array, DType, HostArray
from hybrid.spmv.distributed.ranks import load_mpi, takes_device_buffers
from hybrid.spmv.sources import launch, load


def agree_on_traffic(comm: Any, needed: HostArray, bounds: list[int]) -> tuple[list[HostArray], list[int]]:
    """Collective: the positions in its own x that this rank sends to each rank, and the count that it gets.

    Requires: `needed` rises. Rank k owns x from ``bounds[k]`` up to ``bounds[k + 1]``.
    """
    by_owner = np.split(needed, np.searchsorted(needed, bounds[1:-1]))
    requests = [columns - first for columns, first in zip(by_owner, bounds, strict=False)]
    return comm.alltoall(requests), [request.size for request in requests]


class Exchange:
    def __init__(
        self, comm: Any, device: Device, dtype: DType, sends: list[HostArray], gets: list[int]
    ) -> None:
        self._comm, self._device = comm, device
        self._positions = device.asarray(np.concatenate(sends), "The positions to send")
        self._pack = load(device, "exchange", dtype)["pack"]
        self._packed = device.xp.zeros(self._positions.size, dtype)
        self.received: Array = device.xp.zeros(sum(gets), dtype)
        self._is_packed = device.xp.cuda.Event(disable_timing=True) if device.kind == "gpu" else None

        self.is_staged = device.kind == "gpu" and not takes_device_buffers()
        self._outbox, self._inbox = self._packed, self.received
        if self.is_staged:
            import cupyx

            self._outbox, self._inbox = (
                cupyx.zeros_pinned(box.size, dtype) for box in (self._outbox, self._inbox)
            )
        self._outgoing = _by_rank(self._outbox, [positions.size for positions in sends])
        self._incoming = _by_rank(self._inbox, gets)

    def pack(self, x: Array) -> None:
        """Queue the gathering of what other ranks need. Work queued after this overlaps `swap`."""
        launch(self._pack, self._packed.size, self._packed.size, self._positions, x, self._packed)

    def stage_out(self) -> None:
        if self.is_staged and self._packed.size:
            self._packed.get(out=self._outbox, blocking=False)
        if self._is_packed:
            self._is_packed.record()

    def wait_until_packed(self) -> None:
        """The last product has then finished with the inbox too."""
        if self._is_packed:
            self._is_packed.synchronize()

    def swap(self, has_failed: bool = False) -> bool:
        """Collective: send and receive, and return whether any rank has failed.

        A rank that has failed takes part all the same, so that no other waits for ever.
        """
        mpi, failures = load_mpi(), np.array(has_failed, np.int32)
        requests = [self._comm.Irecv(box, rank) for rank, box in self._incoming]
        requests += [self._comm.Isend(box, rank) for rank, box in self._outgoing]
        requests.append(self._comm.Iallreduce(mpi.IN_PLACE, failures, mpi.MAX))
        mpi.Request.Waitall(requests)
        return bool(failures)

    def stage_in(self) -> None:
        if self.is_staged and self.received.size:
            self.received.set(self._inbox)


def _by_rank(box: Array, counts: list[int]) -> list[tuple[int, Array]]:
    ends = np.cumsum(counts).tolist()
    return [
        (rank, box[end - count : end])
        for rank, (count, end) in enumerate(zip(counts, ends, strict=True))
        if count
    ]
