#include <cstdlib>

// Like a drop-in, this library is linked to the real ScaLAPACK and replaces some of it. Here that
// is only a routine that the factorizations call, and the call would end the program.
extern "C" void pdgemm_() { std::abort(); }
