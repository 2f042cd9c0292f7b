"""For a new depute process: runs on the base give way at once."""

from depute.pipeline import judging
from depute.pipeline.checking import base_runs


def be_impatient():
    judging.PATIENCE = base_runs.PATIENCE = 0.2
