_MR_JOIN_COMPLETE=fish_source mr-join | source
