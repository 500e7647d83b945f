from functools import partial

from experiments.simulation import synthesize
from incabin.synthetic.dad import SimulatedDad

main = partial(synthesize, SimulatedDad)
