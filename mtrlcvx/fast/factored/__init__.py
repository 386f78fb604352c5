"""kMTRL on the factors of Ω, by the method of Burer and Monteiro.

`engine` has the algorithm, `lagrangian` the function that it minimises, and `preconditioner` that
function's approximate inverse Hessian. `certificate` proves the gap.
"""
