target_sources(meshla_cli PRIVATE
  check_cholesky.cpp
  check_gemm.cpp
  check_lu.cpp
  check_qr.cpp
  check_spmv.cpp
  check_transpose.cpp
  findings.cpp
  trial.cpp
  validate.cpp)
