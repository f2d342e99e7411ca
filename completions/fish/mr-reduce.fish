_MR_REDUCE_COMPLETE=fish_source mr-reduce | source
