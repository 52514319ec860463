# Tests of the distributed layer.
