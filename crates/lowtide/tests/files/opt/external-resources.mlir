// lowtide opt %s --split-input-file
module attributes {test.blob = dense_resource<blob> : tensor<1xi8>} {}
{-#
  external_resources: {
    replay: { pipeline: "builtin.module(\"cse\")", threads: false },
    other: { data: "0x0100000007" },
    replay: { verify: true }
  },
  dialect_resources: { builtin: { blob: "0x0100000005" } }
#-}

// -----

// The next part has none.
module {}
