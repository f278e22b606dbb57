"""The operands, outputs and causes of failure that several families have."""

from dasklinalg._ir.operations import Field

RECTANGULAR = Field("a", "mn")
SQUARE = Field("a", "nn")
RIGHT_SIDE = Field("b", "nr")
SOLUTION = Field("x", "nr")
SINGULAR_VALUES = Field("S", "k", "real")

SINGULAR = "the matrix is singular (pivot {info} is zero)"
NO_SVD = "the SVD did not converge"
NO_EIG = "the eigenvalue iteration did not converge"
