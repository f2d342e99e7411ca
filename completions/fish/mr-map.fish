_MR_MAP_COMPLETE=fish_source mr-map | source
