! An ordinary ScaLAPACK program: nothing in it names meshla.
!   mpifort drop_in.f90 -lmeshla_scalapack -lscalapack-openmpi
program drop_in
  implicit none
  integer, parameter :: n = 500, nb = 48
  integer, external :: numroc
  integer :: rank, ranks, context, info, desc_a(9), desc_b(9)
  double precision, allocatable :: a(:, :)
  double precision :: b(n)
  logical :: solved

  call blacs_pinfo(rank, ranks)
  call blacs_get(0, 0, context)
  call blacs_gridinit(context, 'Row', 1, ranks)
  call descinit(desc_a, n, n, nb, nb, 0, 0, context, n, info)
  call descinit(desc_b, n, 1, nb, nb, 0, 0, context, n, info)

  ! A has n on the diagonal and ones elsewhere, and b is A times ones.
  allocate (a(n, numroc(n, nb, rank, 0, ranks)))
  call pdlaset('All', n, n, 1d0, dble(n), a, 1, 1, desc_a)
  b = 2*n - 1

  call pdposv('Lower', n, 1, a, 1, 1, desc_a, b, 1, 1, desc_b, info)

  solved = info == 0 .and. (rank /= 0 .or. all(abs(b - 1) < 1d-10))
  if (rank == 0) print '(a)', merge('solved', 'failed', solved)
  call blacs_exit(0)
  if (.not. solved) stop 1
end program drop_in
