"""What float64 can tell apart. Each is a fraction of the quantity that it is compared with."""

TINY = 1e-300  # absolute: it keeps a divisor above zero, and changes no other
LAST_DIGITS = 1e-14  # the rounding of a few dozen operations
SUM_ROUNDING = 1e-13  # that of a long sum, such as a prediction
SOLVE_ROUNDING = 1e-12  # that of a well-conditioned linear solve
NEGLIGIBLE = 1e-9  # above all of these, and below any difference that matters to a fit
