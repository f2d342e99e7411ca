_MR_COMBINE_COMPLETE=fish_source mr-combine | source
