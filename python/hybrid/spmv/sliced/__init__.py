"""The top rung of the ladder. ``kernels/sliced_layout.cuh`` describes the layout."""
