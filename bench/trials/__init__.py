"""Real tasks with a model in the loop. `bench/trial.py` is the command."""
