from functools import partial

from experiments.exporting import export

main = partial(export, "posture")
