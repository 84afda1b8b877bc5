"""Run, judge and time a gold and its ports. The harness knows no routine by name."""
