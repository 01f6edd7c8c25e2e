"""The model of autograd: the graph, storage and versions, the gradient ledger, and refusals."""
