# The backends.
