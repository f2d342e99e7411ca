_MR_SHUFFLE_COMPLETE=fish_source mr-shuffle | source
