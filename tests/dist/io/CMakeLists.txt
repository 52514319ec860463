meshla_add_test(io_test SOURCES read_test.cpp round_trip_test.cpp
  LIBRARIES meshla_test_numerics RANKS 1 4)
