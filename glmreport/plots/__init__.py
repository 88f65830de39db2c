"""Numbers to matplotlib Axes, in one style."""
