! Each kernel takes `t` and the number 1, which keeps flang from folding what is under test.
! A check counts itself in t(1), and leaves its line in t(2) if it fails.
#define SAME(found, wanted) call tally(t, __LINE__, logical((found) == (wanted), 4))
#define NEAR(found, wanted) call tally(t, __LINE__, abs((found) - (wanted)) <= 40 * epsilon(abs(found)) * abs(wanted))
#define HOLDS(claim) call tally(t, __LINE__, logical(claim, 4))
module checks
contains
  attributes(device) subroutine tally(t, line, holds)
    integer :: t(2), old
    integer, value :: line
    logical, value :: holds
    old = atomicadd(t(1), 1)
    if (.not. holds) old = atomicmax(t(2), line)
  end subroutine
end module
