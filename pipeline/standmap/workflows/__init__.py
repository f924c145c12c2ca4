"""One module per job, each putting the stages in order."""
