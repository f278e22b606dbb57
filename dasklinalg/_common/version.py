"""The release. Its pickles and compiled kernels serve no other."""

VERSION = "0.7.0"
