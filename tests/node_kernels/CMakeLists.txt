# Tests of the backends.
meshla_add_test(fibers_test SOURCES common/fibers_test.cpp)
