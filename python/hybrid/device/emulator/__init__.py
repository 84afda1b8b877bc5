"""Run CUDA source on the CPU, one fiber to each GPU thread. For checking, never for timing."""

from hybrid.device.emulator.device import Emulator, launch_count, reverse_order

__all__ = ["Emulator", "launch_count", "reverse_order"]
