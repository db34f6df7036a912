"""Boolean circuits: truth tables, local search on gates, specifications, Verilog and BLIF."""
