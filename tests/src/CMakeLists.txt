meshla_add_test(machine_test SOURCES machine_test.cpp)
add_subdirectory(formats)
