from functools import partial

from experiments.simulation import synthesize
from incabin.synthetic.study import SimulatedStudy

main = partial(synthesize, SimulatedStudy)
