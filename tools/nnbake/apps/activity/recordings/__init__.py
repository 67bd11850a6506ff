"""Reading recordings of signals from users' files and from PhysioNet."""
