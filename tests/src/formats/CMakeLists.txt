meshla_add_test(formats_test SOURCES formats_test.cpp)
