"""The layouts in which a table or an object holds one layer."""
