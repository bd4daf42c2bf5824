// lowtide opt %s
#lowest = affine_map<(i, j) -> (
  -9223372036854775807 - 1,
  i - 9223372036854775807 - 1,
  i + j * (-9223372036854775807 - 1)
)>
// The same map, as it is printed. The two attributes share one alias only if it reads back.
#printed = affine_map<(d0, d1) -> (
  (-9223372036854775807 - 1),
  d0 + (-9223372036854775807 - 1),
  d0 + d1 * (-9223372036854775807 - 1)
)>
module attributes {user.lowest = #lowest, user.printed = #printed} {}
