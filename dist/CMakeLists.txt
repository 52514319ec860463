# The distributed layer.
