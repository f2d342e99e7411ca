"""Input splits, compression and encodings, atomic output, scratch files and remote stores."""
