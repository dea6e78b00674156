from .blend import Blend as Blend
from .blend import blend_priors as blend_priors
from .blend import blend_ridges as blend_ridges
from .candidates import Candidates as Candidates
from .lasso import l1_path as l1_path
from .solver import one_thread as one_thread
