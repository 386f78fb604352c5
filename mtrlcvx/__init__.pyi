from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import InfeasibleError as InfeasibleError
from .errors import InputError as InputError
