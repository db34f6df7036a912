"""Trees as circuits and as formulas."""
