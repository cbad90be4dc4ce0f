"""One module per node kind, all with one calling convention."""
