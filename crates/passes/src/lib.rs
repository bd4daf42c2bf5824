//! Internal to lowtide: the pass manager and the passes that suit any dialect.
