"""Stand-ins for LIBSVM's three commands. They never load scikit-learn."""
