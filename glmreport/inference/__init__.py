"""Tables, tests, intervals, effects and diagnostics of one fitted model."""
