"""Many turns on every channel through a real `mynah serve`, with seeded bad days. Begin with `run.py`."""
