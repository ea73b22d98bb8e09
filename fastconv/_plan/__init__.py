"""Plain Python that turns a geometry into tables for the kernels. It never sees data."""
