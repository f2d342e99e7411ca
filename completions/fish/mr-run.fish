_MR_RUN_COMPLETE=fish_source mr-run | source
