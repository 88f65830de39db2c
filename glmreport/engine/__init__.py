"""Arrays only: families, links, the sweep, the solver, separation."""
