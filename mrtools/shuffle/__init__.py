"""The external sort: build sorted runs, spill them as pages, merge them by key range."""
