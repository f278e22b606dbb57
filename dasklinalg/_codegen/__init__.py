"""From a graph to code: a kernel on vector lanes, as LLVM IR or PTX, or else array code."""
