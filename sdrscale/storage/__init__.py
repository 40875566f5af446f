"""The file of a fit: its layout, the schema of each version, and the migrations between them."""
